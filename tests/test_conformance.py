"""Results recorded from Caffe and its forks, on each path and on a mixture of the two."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from support import assert_close

import caffe_lite as caffe
from caffe_lite.acl.operator import ACLOperator
from caffe_lite.plan.placements import placements

pytestmark = pytest.mark.filterwarnings("ignore::caffe_lite.errors.CaffeWarning")

CASES = sorted(Path(__file__).with_name("conformance").glob("*/*.npz"))


def arrays(archive, prefix):
    return {key.removeprefix(prefix): archive[key].astype(np.float32) for key in archive if key.startswith(prefix)}


def load(archive):
    meta = json.loads(archive["meta"].tobytes())
    weights = archive["caffemodel"].tobytes() if "caffemodel" in archive else None
    phase = getattr(caffe, meta.get("phase", "TEST"))
    return caffe.Net(archive["prototxt"].tobytes(), phase, meta.get("level"), meta.get("stages"), weights), meta


def check(net, archive, tolerance):
    """The second pass replays a recording, and stores what the first had to settle."""
    for _ in range(2):
        for name, values in arrays(archive, "in/").items():
            net.blobs[name].reshape(*values.shape)
            net.blobs[name].data[...] = values
        net.forward()
        for name, want in arrays(archive, "out/").items():
            assert_close(net.blobs[name].data, want, tolerance)


def check_sides(net, backend, bypassed=()):
    """Every layer that could be on this side is there."""
    for position, (layer, placement) in enumerate(zip(net.layers, placements(net.internals.executor))):
        is_accelerated = isinstance(layer, ACLOperator) and not layer.is_host and layer not in bypassed
        can_run = is_accelerated and not layer.unsupported(*net.internals.wiring.blobs_of(position))
        assert placement.backend == (backend if can_run else "cpu"), (layer.name, placement.reason)


def cases(wanted):
    chosen = [path for path in CASES if wanted(path.parent.name)]
    return pytest.mark.parametrize("path", chosen, ids=[f"{path.parent.name}/{path.stem}" for path in chosen])


@cases(lambda group: group != "invalid")
def test_recorded_result(backend, path):
    with np.load(path) as archive:
        net, meta = load(archive)
        check(net, archive, meta.get("tolerance", 1e-4))
    check_sides(net, backend)


@cases(lambda group: group == "graphs")
def test_recorded_result_with_half_the_layers_bypassed(device, path):
    caffe.set_mode_gpu()
    with np.load(path) as archive:
        (net, meta), coin = load(archive), random.Random(path.stem)
        accelerated = [layer for layer in net.layers if isinstance(layer, ACLOperator)]
        bypassed = coin.sample(accelerated, len(accelerated) // 2)
        for layer in bypassed:
            layer.force_bypass_acl_path = True
        check(net, archive, meta.get("tolerance", 1e-4))
    check_sides(net, "opencl", bypassed)


@cases(lambda group: group == "invalid")
def test_a_mistake_is_refused_by_name(path):
    with np.load(path) as archive:
        with pytest.raises(caffe.CaffeError) as raised:
            check(load(archive)[0], archive, 0)
        for word in json.loads(archive["meta"].tobytes())["mentions"]:
            assert word.lower() in str(raised.value).lower()


def check_pretrained(folder, backend):
    net = caffe.Net(folder / "deploy.prototxt", caffe.TEST, weights=folder / "weights.caffemodel")
    with np.load(folder / "expected.npz") as archive:
        check(net, archive, 1e-4)
    check_sides(net, backend)


def test_pretrained_models(backend, shared):
    folders = [path.parent for path in sorted(shared.glob("models/*/expected.npz"))]
    assert folders
    for folder in folders:
        check_pretrained(folder, backend)


def test_one_pretrained_model(backend, shared):
    """For scripts/test-versions, which has no time for them all."""
    check_pretrained(shared / "models" / "yufacedetectnet_v1", backend)
