"""The layers that feed a net, and those that write its results."""

import os
import re
import subprocess
import sys
from io import BytesIO

import h5py
import lmdb
import numpy as np
import pytest
from PIL import Image
from support import assert_close, layer, make_net, noise, source

import caffe_lite as caffe
from caffe_lite import CaffeError, io
from caffe_lite.errors import CaffeWarning
from caffe_lite.proto.caffe_pb2 import Datum


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    caffe.set_random_seed(0)


@pytest.fixture
def pixels(rng):
    """Three samples in Caffe's order: blue, green and red planes."""
    return rng.integers(256, size=(3, 3, 5, 6), dtype=np.uint8)


def png(planes):
    stream = BytesIO()
    Image.fromarray(planes[::-1].transpose(1, 2, 0) if len(planes) == 3 else planes[0]).save(stream, "png")
    return stream.getvalue()


def write(path, content):
    with open(path, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_lmdb(records):
    with lmdb.open("db") as database, database.begin(write=True) as transaction:
        for index, record in enumerate(records):
            transaction.put(b"%08d" % index, record if isinstance(record, bytes) else record.SerializeToString())


def lmdb_net(phase=caffe.TEST, transform=None, **param):
    param = {"source": "db", "backend": "LMDB", "batch_size": 2} | param
    return make_net(layer("Data", (), "data label", data_param=param, transform_param=transform), phase=phase)


def list_net(**param):
    return make_net(layer("ImageData", (), "data label", image_data_param={"source": "list", "batch_size": 2} | param))


def hdf5_net(**param):
    return make_net(layer("HDF5Data", (), "data label", hdf5_data_param={"source": "list", "batch_size": 2} | param))


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def assert_cycles_through(net, samples):
    for batch in [0, 1], [2, 0], [1, 2], [0, 1]:
        out = net.forward()
        np.testing.assert_array_equal(out["data"], samples[batch])
        assert out["label"].ravel().tolist() == batch


def test_dummy_data_draws_again_but_keeps_what_is_written_over_a_constant(backend):
    param = {"shape": [{"dim": [50]}], "data_filler": [{"type": "uniform", "min": 2, "max": 3}, {"value": 7}]}
    net = make_net(layer("DummyData", (), "noise seven", dummy_data_param=param), layer("Eltwise", "noise seven", "y"))
    held, first = net.blobs["noise"].data, net.forward()["y"].copy()
    assert 9 <= first.min() < first.max() <= 10
    net.blobs["seven"].data[...] = 0
    assert_close(net.forward()["y"], held)
    assert abs(first - 7 - held).max() > 0.1


def test_dummy_data_in_the_old_four_sizes():
    sizes = {"num": [2], "channels": [3, 1], "height": [4, 1], "width": [5, 1]}
    out = make_net(layer("DummyData", (), "a b", dummy_data_param=sizes)).forward()
    assert (out["a"].shape, out["b"].shape, out["a"].any()) == ((2, 3, 4, 5), (2, 1, 1, 1), False)
    with pytest.raises(CaffeError, match="one for each of 3 tops; found 2"):
        make_net(layer("DummyData", (), "a b c", dummy_data_param=sizes))


def test_memory_data(backend, rng):
    param = {"batch_size": 2, "channels": 1, "height": 2, "width": 3}
    net = make_net(layer("MemoryData", (), "data label", memory_data_param=param), layer("AbsVal", "data", "y"))
    with pytest.raises(CaffeError, match="set_input_arrays"):
        net.forward()
    data = rng.standard_normal((4, 1, 2, 3))
    net.set_input_arrays(data, np.arange(4))
    for start in 0, 2, 0:
        out = net.forward()
        assert_close(out["y"], abs(data[start : start + 2]))
        assert_close(out["label"], np.reshape([start, start + 1], (2, 1, 1, 1)))
        data *= 2
    for samples, labels, message in [(data[:3], [0] * 3, "multiple"), (data.T, [0] * 3, "shape"), (data, [0], "label")]:
        with pytest.raises(CaffeError, match=message):
            net.set_input_arrays(samples, labels)


@pytest.mark.parametrize("storage", ["bytes", "floats", "encoded"])
def test_an_lmdb_is_read_round_and_round_by_each_net(pixels, storage):
    samples = pixels.astype(np.float32) / 4 if storage == "floats" else pixels
    write_lmdb(
        Datum(data=png(x), label=i, encoded=True) if storage == "encoded" else io.array_to_datum(x, i)
        for i, x in enumerate(samples)
    )
    for net in lmdb_net(), lmdb_net():
        assert net.blobs["data"].shape == (2, 3, 5, 6)
        assert_cycles_through(net, samples)


@pytest.mark.parametrize(
    "stored, transform, channels", [(1, {}, 1), (1, {"force_color": True}, 3), (3, {"force_gray": True}, 1)]
)
def test_an_encoded_image_has_the_channels_asked_for(pixels, stored, transform, channels):
    write_lmdb([Datum(data=png(pixels[0, :1].repeat(stored, 0)), encoded=True)])
    assert_close(lmdb_net(transform=transform).forward()["data"][0], pixels[0, :1].repeat(channels, 0))


def test_an_encoded_images_alpha_is_a_fourth_plane(rng):
    rgba = rng.integers(0, 256, (4, 5, 4), np.uint8)
    Image.fromarray(rgba).save(file := BytesIO(), "PNG")
    write_lmdb([Datum(data=file.getvalue(), encoded=True)])
    np.testing.assert_array_equal(lmdb_net().forward()["data"][0], rgba.transpose(2, 0, 1)[[2, 1, 0, 3]])


@pytest.mark.parametrize("mean_from", ["mean_file", "mean_value"])
def test_the_mean_is_taken_before_the_centre_crop_and_the_scale(rng, pixels, mean_from):
    write_lmdb(map(io.array_to_datum, pixels))
    mean = 100 * rng.random((1, 3, 5, 6) if mean_from == "mean_file" else (3, 1, 1))
    write("mean", io.array_to_blobproto(mean).SerializeToString())
    transform = {"scale": 0.5, "crop_size": 3, mean_from: "mean" if mean_from == "mean_file" else mean.ravel().tolist()}
    assert_close(lmdb_net(transform=transform).forward()["data"], 0.5 * (pixels - mean)[:2, :, 1:4, 1:4])


@pytest.mark.parametrize("phase, corners", [(caffe.TEST, [(0, 1)]), (caffe.TRAIN, list(np.ndindex(2, 3)))])
def test_mirroring_is_random_and_so_is_the_crop_in_training(pixels, phase, corners):
    write_lmdb([io.array_to_datum(pixels[0])])
    batch = lmdb_net(phase, {"crop_size": 4, "mirror": True}, batch_size=200).forward()["data"].astype(np.uint8)
    crops = [pixels[0, :, y : y + 4, x : x + 4][..., ::step] for y, x in corners for step in (1, -1)]
    assert {sample.tobytes() for sample in batch} == {crop.tobytes() for crop in crops}


def test_the_old_transform_fields_count_in_the_old_format_only(pixels):
    write_lmdb(map(io.array_to_datum, pixels))
    old = b'layers { type: DATA top: "data" data_param { source: "db" backend: LMDB batch_size: 2 scale: 0.5 } }'
    assert_close(caffe.Net(old).forward()["data"], pixels[:2] / 2)
    with pytest.warns(CaffeWarning, match="ignores scale; use transform_param"):
        assert_close(lmdb_net(scale=0.5).forward()["data"], pixels[:2])


def test_the_shape_may_change_between_batches_but_not_within_one(pixels):
    write_lmdb(map(io.array_to_datum, [pixels[0], pixels[1, :, :2]]))
    net = lmdb_net(batch_size=1)
    assert [net.forward()["data"].shape for _ in range(2)] == [(1, 3, 5, 6), (1, 3, 2, 6)]
    with pytest.raises(CaffeError, match=re.escape("db, record 2: its shape is (3, 2, 6)")):
        lmdb_net().forward()


GOOD = Datum(channels=2, height=2, width=2, data=bytes(8))


@pytest.mark.parametrize(
    "records, settings, message",
    [
        ([], {}, "empty"),
        ([b"\xff\xff"], {}, "expected a Datum"),
        ([Datum(channels=2, height=2, width=2, data=b"abc")], {}, "found 3 for the shape"),
        ([Datum(data=b"abc", encoded=True)], {}, "not an image"),
        ([GOOD], {"source": "elsewhere"}, "no such LMDB"),
        ([GOOD], {"backend": "LEVELDB"}, "LevelDB"),
        ([GOOD], {"batch_size": 0}, "batch_size must be above 0"),
        ([GOOD], {"batch_size": 2**31}, "values at most"),
        ([GOOD], {"transform": {"crop_size": 3}}, "crop_size 3 does not fit"),
        ([GOOD], {"transform": {"mean_value": [1, 2, 3]}}, "each of 2 channels"),
        ([GOOD], {"transform": {"mean_file": "mean"}}, r"has the shape \(2, 3, 3\)"),
        ([GOOD], {"transform": {"mean_file": "mean", "mean_value": [1]}}, "not both"),
    ],
)
def test_an_lmdb_that_cannot_be_used_is_refused(records, settings, message):
    write_lmdb(records)
    write("mean", io.array_to_blobproto(np.zeros((1, 2, 3, 3))).SerializeToString())
    with pytest.raises(CaffeError, match=message):
        lmdb_net(**settings)


@pytest.mark.parametrize("kept, message", [(0.5, "truncated"), (0.001, "cannot read"), (0, "cannot read")])
def test_a_cut_lmdb_is_refused(tmp_path, kept, message):
    write_lmdb([io.array_to_datum(np.zeros((3, 300, 300), np.uint8))])
    content = (tmp_path / "db/data.mdb").read_bytes()[:280_000]  # Windows reserves more than is used
    write("db/data.mdb", content[: int(kept * len(content))])
    with pytest.raises(CaffeError, match=message):
        lmdb_net()


def test_an_lmdb_that_is_cut_between_pages_is_refused(tmp_path):
    write_lmdb([io.array_to_datum(np.zeros((3, 300, 300), np.uint8))])
    write("db/data.mdb", (tmp_path / "db/data.mdb").read_bytes()[: 1 << 17])
    with pytest.raises(CaffeError, match="truncated"):
        lmdb_net()


def test_an_lmdb_whose_last_pages_were_freed_unwritten(pixels):
    with lmdb.open("db") as database:
        for label, planes in enumerate(pixels):
            with database.begin(write=True) as transaction:
                transaction.put(b"%d" % label, io.array_to_datum(planes, label).SerializeToString())
        with database.begin(write=True) as transaction:
            transaction.put(b"large", bytes(100_000))
            transaction.delete(b"large")
        used = (database.info()["last_pgno"] + 1) * database.stat()["psize"]
    assert os.path.getsize("db/data.mdb") < used or os.name == "nt"
    assert_cycles_through(lmdb_net(), pixels)


def test_the_script_may_have_the_lmdb_open(pixels):
    write_lmdb(map(io.array_to_datum, pixels, range(3)))
    with lmdb.open("db", readonly=True) as database:
        assert_cycles_through(lmdb_net(), pixels)
        assert database.stat()["entries"] == 3


def test_window_data_is_refused_by_name():
    with pytest.raises(CaffeError, match="WindowData is not supported"):
        make_net(layer("WindowData", (), "data label"))


@pytest.fixture
def image_files(pixels):
    for name, planes in zip(["a.png", "a b.png", "aé 2.png"], pixels):
        write(name, png(planes))
    write("list", "a.png 0\na b.png 1\naé 2.png 2\n")


@pytest.mark.parametrize(
    "content, prefix",
    [
        ("a.png 0\na b.png 1\naé 2.png 2", ""),
        ("\r\n a.png\t0 \r\n\r\na b.png   +1\r\naé 2.png 2.0\r\n".encode("utf-16"), ""),
        ("a.png 0\na b.png 1\naé 2.png 2", "./"),
    ],
)
def test_an_image_list_is_read_round_and_round(pixels, image_files, content, prefix):
    write("list", content)
    assert_cycles_through(list_net(root_folder=prefix), pixels)


def test_a_listed_name_is_found_under_an_ascii_locale(image_files):
    write("net", 'layer { type: "ImageData" top: "x" top: "y" image_data_param { source: "list" batch_size: 3 } }')
    script = "import caffe_lite; print(caffe_lite.Net('net').forward()['y'])"
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "[0. 1. 2.]\n"


def test_an_image_list_without_labels(pixels, image_files):
    write("list", "a b.png\na.png\n")
    out = list_net().forward()
    assert_close(out["data"], pixels[[1, 0]])
    assert not out["label"].any()


def test_listed_images_are_resized_and_made_grey():
    write("a.png", png(np.array([[[0, 200]]] * 3, np.uint8)))
    write("list", "a.png 0")
    data = list_net(is_color=False, new_height=2, new_width=4).forward()["data"]
    assert_close(data, np.broadcast_to([0, 50, 150, 200], (2, 1, 2, 4)))


def test_each_epoch_of_a_shuffled_list_has_every_image_once(pixels, image_files):
    out = list_net(shuffle=True, batch_size=30).forward()
    epochs = {tuple(epoch) for epoch in out["label"].reshape(10, 3)}
    assert len(epochs) > 1 and all(sorted(epoch) == [0, 1, 2] for epoch in epochs)
    assert_close(out["data"], pixels[out["label"].astype(int)])


def test_rand_skip_starts_further_on(image_files):
    assert {list_net(rand_skip=2).forward()["label"][0] for _ in range(20)} == {0, 1}


@pytest.mark.parametrize(
    "content, param, message",
    [
        ("\n", {}, "list is empty"),
        ("a.png 0\n\na.png cat", {}, "line 3: expected the path of an image, a space and a whole number"),
        ("a.png 0.5", {}, "line 1: expected the path"),
        ("a.png,0", {}, "line 1: expected the path"),
        ("a.png 0\ngone.png 1", {}, "line 2: its image: no such image"),
        ("a.png 0", {"new_height": 4}, "both new_height and new_width"),
        ("a.png 0", {"new_height": 10**5, "new_width": 10**5}, "values at most"),
    ],
)
def test_an_image_list_that_cannot_be_used_is_refused(image_files, content, param, message):
    write("list", content)
    with pytest.raises(CaffeError, match=message):
        list_net(**param).forward()


@pytest.mark.parametrize("listing", ["one.h5\r\n\r\ntwo.h5\r\n", "one.h5 two.h5", "all of it.h5"])
def test_hdf5_batches_run_across_files(pixels, listing):
    for path, rows in {"one.h5": [0], "two.h5": [1, 2], "all of it.h5": [0, 1, 2]}.items():
        write_hdf5(path, data=pixels[rows], label=rows)
    write("list", listing)
    assert_cycles_through(hdf5_net(), pixels)


@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_link_leads_into_the_other_hdf5_file(tmp_path, is_absolute):
    os.mkdir("sets")
    write_hdf5("sets/b.h5", data=[7, 8])
    other = str(tmp_path / "sets/b.h5") if is_absolute else "b.h5"
    write_hdf5("sets/a.h5", data=[1, 2], label=h5py.ExternalLink(other, "/data"))
    write("list", "sets/a.h5")
    assert {name: top.tolist() for name, top in hdf5_net().forward().items()} == {"data": [1, 2], "label": [7, 8]}
    os.remove("sets/b.h5")
    with pytest.raises(CaffeError, match="link to a dataset in another file"):
        hdf5_net()


def test_hdf5_rows_that_were_never_written_are_zero():
    with h5py.File("a.h5", "w", userblock_size=512) as file:
        file.create_dataset("data", (10**5, 2), "f4", chunks=(1, 2))[0] = 3
        file.create_dataset("label", (10**5,), "f4")
    write("list", "a.h5")
    out = hdf5_net().forward()
    assert out["data"].tolist() == [[3, 3], [0, 0]] and out["label"].tolist() == [0, 0]


def test_each_epoch_of_shuffled_hdf5_files_has_every_row_once():
    for name, rows in ("a", np.arange(3)), ("b", np.arange(3, 5)):
        write_hdf5(name, data=10.0 * rows, label=rows)
    write("list", "a\nb")
    out = hdf5_net(shuffle=True, batch_size=100).forward()
    epochs = out["label"].reshape(20, 5)
    assert (np.sort(epochs) == np.arange(5)).all() and set(epochs[:, 0]) == set(range(5))
    assert_close(out["data"], 10 * out["label"])


@pytest.mark.parametrize(
    "arrays, param, message",
    [
        ({"data": [1], "labels": [1]}, {}, 'no dataset "label"'),
        ({"data": [1, 2], "label": [1]}, {}, "same number of rows"),
        ({"data": np.zeros(0), "label": np.zeros(0)}, {}, "at least one"),
        ({"data": [1], "label": [b"cat"]}, {}, "expected numbers"),
        ({"data": [[1, 2]], "label": [1]}, {}, r'expected "data" in rows of \(\), found \(2,\)'),
        ({}, {"source": "good"}, "found an HDF5 file itself"),
    ],
)
def test_hdf5_files_that_cannot_be_used_are_refused(arrays, param, message):
    write_hdf5("good", data=[1], label=[1])
    write_hdf5("bad", **arrays)
    write("list", "good\nbad")
    with pytest.raises(CaffeError, match=message):
        hdf5_net(**param).forward()


def test_hdf5_output_writes_on_the_first_pass_and_then_appends(backend, tmp_path, rng):
    output = layer("HDF5Output", "y label", hdf5_output_param={"file_name": "out.h5"})
    net = make_net(source("x", (2, 3)), source("label", (2,)), layer("AbsVal", "x", "y"), output)
    assert not list(tmp_path.iterdir())
    x = rng.standard_normal((4, 3))
    for rows in [0, 1], [2, 3]:
        net.forward(x=x[rows], label=rows)
    with h5py.File("out.h5") as file:
        assert_close(file["data"][...], abs(x).reshape(4, 3, 1, 1))
        assert_close(file["label"][...], np.arange(4).reshape(4, 1, 1, 1))


def test_flo_writer(tmp_path):
    flow, writer = noise(1, 2, 3, 4), layer("FLOWriter", "x", writer_param={"folder": str(tmp_path), "prefix": "f"})
    net = make_net(source("x", flow.shape), writer)
    for number in range(2):
        net.forward(x=flow)
        content = (tmp_path / f"f000000{number}.flo").read_bytes()
        assert content == b"PIEH" + np.int32([4, 3]).tobytes() + flow[0].transpose(1, 2, 0).tobytes()


def test_dense_image_data_mirrors_and_crops_the_labels_with_the_image(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    pixels = rng.integers(256, size=(6, 8, 3), dtype=np.uint8)
    Image.fromarray(pixels).save("image.png")
    Image.fromarray(pixels[..., 2]).save("labels.png")
    (tmp_path / "list.txt").write_text("image.png labels.png\n")

    def batch(**param):
        fields = {"dense_image_data_param": {"source": "list.txt", "batch_size": 4, **param}}
        return make_net(layer("DenseImageData", (), "x y", **fields)).forward()

    np.testing.assert_array_equal(batch()["x"][3], pixels.transpose(2, 0, 1)[::-1])
    moved = batch(mirror=True, crop_height=3, crop_width=4)
    assert moved["y"].shape == (4, 1, 3, 4)
    np.testing.assert_array_equal(moved["y"], moved["x"][:, :1])
    Image.fromarray(pixels[1:, :, 2]).save("labels.png")
    with pytest.raises(CaffeError, match="line 1.*its labels"):
        batch()
