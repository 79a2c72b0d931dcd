"""A row of `extract` stands for its own image, as that is now, and is stored once."""

import os
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import convolution, layer, make_net, noise, source, trained

import caffe_lite as caffe
from caffe_lite.tools.answers.query import Query
from caffe_lite.tools.extract import Features, Progress, extract
from caffe_lite.tools.extract.batches import Batching

SHAPE = 3, 4, 4


def paint(path, level):
    """Every picture has the same size in bytes, and the same time."""
    Image.new("RGB", (4, 4), (level,) * 3).save(path)
    os.utime(path, (1e9, 1e9))
    return path


@pytest.fixture
def images(tmp_path):
    return [paint(tmp_path / f"{number}.bmp", 10 * number) for number in range(5)]


def mirror():
    return make_net(source("x", (1, *SHAPE)), layer("ReLU", "x", "y"))


def levels(folder):
    return {row.position: round(float(row.blobs["y"].mean())) for row in Features(folder)}


def without_digests(folder):
    """As an earlier release wrote it."""
    for path in folder.glob("*.npz"):
        with np.load(path) as archive:
            arrays = {name: archive[name] for name in archive if name != "digests"}
        np.savez(path, **arrays)
        os.utime(path, (time.time() + 0.02,) * 2)
    time.sleep(0.05)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_rerun_reads_again_the_images_that_have_changed(images, tmp_path, is_old):
    def run():
        return extract(mirror(), images, tmp_path / "out", shard_size=2)

    run()
    if is_old:
        without_digests(tmp_path / "out")
    assert run().resumed == 5
    paint(images[1], 99)
    paint(images[2], 20)  # as it was
    images[3].write_bytes(b"no picture")
    images[4].unlink()  # its disk may only be away
    result = run()
    assert (result.rows, result.skipped, result.resumed) == (4, 1, 3)
    assert levels(tmp_path / "out") == {0: 0, 1: 99, 2: 20, 4: 40}
    images[2].write_bytes(b"no picture")
    assert run().skipped == 2 and levels(tmp_path / "out") == {0: 0, 1: 99, 4: 40}


@pytest.mark.parametrize("is_old", [False, True])
def test_a_rerun_sees_that_an_older_folder_has_taken_the_images_place(tmp_path, is_old):
    for name, level in ("images", 10), ("others", 20):
        (tmp_path / name).mkdir()
        paint(tmp_path / name / "a.bmp", level)
    extract(mirror(), tmp_path / "images", tmp_path / "out")
    if is_old:
        without_digests(tmp_path / "out")
    (tmp_path / "images").rename(tmp_path / "former")
    (tmp_path / "others").rename(tmp_path / "images")
    extract(mirror(), tmp_path / "images", tmp_path / "out")
    assert levels(tmp_path / "out") == {0: 20}


def test_a_second_run_is_refused_while_the_first_lasts(images, tmp_path):
    class StartsAnother(Progress):
        def advance(self, count):
            with pytest.raises(caffe.CaffeError, match="another run of extract"):
                extract(mirror(), images, tmp_path / "out", shard_size=2)

    extract(mirror(), images, tmp_path / "out", shard_size=2, progress=StartsAnother())
    assert [row.position for row in Features(tmp_path / "out")] == [0, 1, 2, 3, 4]


def test_a_job_resumes_though_a_later_layer_has_random_weights(images, tmp_path):
    def run():
        net = make_net(source("x", (1, *SHAPE)), layer("ReLU", "x", "y"), convolution("y", "head", 2))
        return extract(net, images, tmp_path / "out", ["y"])

    assert (run().resumed, run().resumed) == (0, 5)


def reshape(bottom, top, *sizes):
    return layer("Reshape", bottom, top, reshape_param={"shape": {"dim": sizes}})


class Centred(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = bottom[0].data - bottom[0].data.mean()


# Each goes from the blob a to the blob b, and keeps its shape.
APART = {
    "convolution": lambda a, b: [convolution(a, b, 3, 3)],
    "MVN": lambda a, b: [layer("MVN", a, b)],
    "LRN": lambda a, b: [layer("LRN", a, b)],
    "softmax": lambda a, b: [layer("Softmax", a, b)],
    "transposed": lambda a, b: [layer("Permute", a, b, permute_param={"order": [0, 1, 3, 2]})],
    "rows": lambda a, b: [
        reshape(a, f"{b}1", -1, 4),
        layer("Softmax", f"{b}1", f"{b}2"),
        reshape(f"{b}2", b, -1, *SHAPE),
    ],
    "scale": lambda a, b: [layer("Scale", a, b, scale_param={"filler": {"type": "gaussian"}})],
}
MIXING = {
    "statistics": lambda a, b: [layer("BatchNorm", a, b, batch_norm_param={"use_global_stats": False})],
    "SegNet's BN": lambda a, b: [layer("BN", a, b, bn_param={"scale_filler": {"value": 1}})],
    "softmax over all": lambda a, b: [
        reshape(a, f"{b}1", 1, -1),
        layer("Softmax", f"{b}1", f"{b}2"),
        reshape(f"{b}2", b, -1, *SHAPE),
    ],
    "batch as channels": lambda a, b: [
        layer("Permute", a, f"{b}1", permute_param={"order": [1, 0]}),
        layer("LRN", f"{b}1", f"{b}2", lrn_param={"alpha": 5}),
        layer("Permute", f"{b}2", b, permute_param={"order": [1, 0]}),
    ],
    "reversed": lambda a, b: [layer("Reverse", a, b, reverse_param={"axis": 0})],
    "Python": lambda a, b: [layer("Python", a, b, python_param={"module": __name__, "layer": "Centred"})],
}


@settings(derandomize=True, deadline=None, max_examples=40)
@given(names=st.lists(st.sampled_from([*APART, *APART, *MIXING]), min_size=1, max_size=3))
def test_images_share_a_batch_only_if_the_net_keeps_them_apart(names):
    caffe.set_random_seed(0)
    layers = [part for at, name in enumerate(names) for part in (APART | MIXING)[name](f"v{at}_", f"v{at + 1}_")]
    net, last = trained(make_net(source("v0_", (1, *SHAPE)), *layers)), f"v{len(names)}_"
    query, batch = Query(net, [last], ["v0_"]), noise(3, *SHAPE)
    batching = Batching.find(query, SHAPE, 3)
    assert batching.size == (3 if APART.keys() >= set(names) else 1)
    alone = np.concatenate([net.infer(v0_=sample[None])[last] for sample in batch])
    np.testing.assert_allclose(batching.run(query, batch[: batching.size])[last], alone[: batching.size], atol=1e-4)


def test_old_rows_that_depended_on_their_neighbours_are_made_again(images, tmp_path, monkeypatch):
    net = make_net(source("x", (1, *SHAPE)), *MIXING["Python"]("x", "y"))
    with monkeypatch.context() as patch:
        patch.setattr("caffe_lite.tools.extract.batches._mixes_images", lambda *_: False)
        extract(net, images, tmp_path / "out")
    without_digests(tmp_path / "out")
    assert levels(tmp_path / "out")[4] == 20
    extract(net, images, tmp_path / "out")
    assert set(levels(tmp_path / "out").values()) == {0}
