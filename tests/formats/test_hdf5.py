import numpy as np
import pytest

from caffe_lite.errors import CaffeError
from caffe_lite.formats import read_weights, write_hdf5_weights

h5py = pytest.importorskip("h5py")


def test_any_name_and_shape_is_read_back(tmp_path):
    names = ["a/0", "a", "a/b", "conv/1", "/lead", "trail/", "x//y", ".", "", "卷积", "<layer 4>", "nul\0"]
    layers = {name: {0: np.full((2, i), i, np.float32), 1: np.float32(i)} for i, name in enumerate(names)}
    layers |= {"relu": {}, "shares its weights": {1: np.ones(3)}, "many": {i: np.float32(i) for i in range(12)}}
    write_hdf5_weights(tmp_path / "weights", layers)
    for source in (tmp_path / "weights", (tmp_path / "weights").read_bytes()):
        stored = {layer.name: layer for layer in read_weights(source)}
        assert stored.keys() == layers.keys()
        for name, blobs in layers.items():
            assert stored[name].indices == list(blobs)
            for found, values in zip(stored[name].blobs, blobs.values(), strict=True):
                np.testing.assert_array_equal(found.values, np.float32(values), strict=True)
    with h5py.File(tmp_path / "weights") as file:
        assert file["data/a/b/1"][()] == 2


def test_doubles_and_compression_are_read_and_diffs_are_not(tmp_path):
    with h5py.File(tmp_path / "weights", "w") as file:
        file.create_dataset("data/fc/0", data=np.full(1000, 0.5), compression="gzip")
        file["diff/fc/0"] = np.ones(1000)
    [layer] = read_weights(tmp_path / "weights")
    np.testing.assert_array_equal(layer.blobs[0].values, np.full(1000, 0.5, np.float32), strict=True)


def test_what_libhdf5_reads_is_read(tmp_path):
    with h5py.File(tmp_path / "weights", "w", userblock_size=2048) as file:
        file.create_dataset("data/fc/0", (3,), "f4")
        file.create_dataset("data/fc/1", (10**5,), "f4", chunks=(10,), fillvalue=2)[:10] = 1
        file.create_dataset("data/fc/2", data=np.full(10**5, 0.25), scaleoffset=2, compression="gzip")
        file["data/hard"], file["data/soft"] = file["data/fc"], h5py.SoftLink("/data/fc")
    with open(tmp_path / "weights", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    sums = {layer.name: [blob.values.sum() for blob in layer.blobs] for layer in read_weights(tmp_path / "weights")}
    assert sums == dict.fromkeys(["fc", "hard", "soft"], [0, 199_990, 25_000])


BAD_FILES = {
    "link to another file": lambda file: file.update({"data/fc": h5py.ExternalLink("other.h5", "/data/fc")}),
    "circle": lambda file: file.update({"data/fc/up": h5py.SoftLink("/data")}),
    "solverstate": lambda file: file.update({"iter": 1, "history/0": [1.0]}),
    'group "data".*label': lambda file: file.update({"data": [1.0], "label": [1.0]}),
    "no layers": lambda file: file.create_group("data"),
    "data/fc/kernel.*<number>": lambda file: file.update({"data/fc/kernel": [1.0]}),
    "expected numbers": lambda file: file.update({"data/fc/0": "text"}),
    "needs 1,000,000,000 values": lambda file: file.create_dataset("data/fc/0", (10**9,), "f4"),
    "another file": lambda file: file.create_dataset("data/fc/0", (1,), "f4", external=[("values.bin", 0, 4)]),
}


@pytest.mark.parametrize("words", BAD_FILES)
def test_a_file_that_is_not_weights_is_named(words, tmp_path):
    with h5py.File(tmp_path / "odd.h5", "w") as file:
        BAD_FILES[words](file)
    with pytest.raises(CaffeError, match=f"odd.h5: .*{words}"):
        read_weights(tmp_path / "odd.h5")


def test_a_truncated_file_and_a_missing_folder(tmp_path):
    write_hdf5_weights(tmp_path / "whole", {"fc": {0: np.ones(500)}})
    with pytest.raises(CaffeError, match="truncated"):
        read_weights((tmp_path / "whole").read_bytes()[:-100])
    with pytest.raises(CaffeError, match="cannot write"):
        write_hdf5_weights(tmp_path / "absent" / "weights", {})
