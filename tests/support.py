"""Small nets for tests."""

import numpy as np

import caffe_lite as caffe
from caffe_lite.proto.caffe_pb2 import LayerParameter, NetParameter


def layer(kind, bottoms=(), tops=(), name=None, **fields):
    """A LayerParameter; bottoms and tops may be names separated by spaces. It is named after its first top."""
    bottoms, tops = (names.split() if isinstance(names, str) else list(names) for names in (bottoms, tops))
    return LayerParameter(name=name or (tops or [kind])[0], type=kind, bottom=bottoms, top=tops, **fields)


def source(name, shape):
    return layer("Input", (), name, input_param={"shape": [{"dim": list(shape)}]})


def make_net(*layers, weights=None, phase=caffe.TEST, **fields):
    """`weights` maps layer names to lists of arrays."""
    net = caffe.Net(NetParameter(layer=layers, **fields), phase)
    for name, arrays in (weights or {}).items():
        assert [blob.shape for blob in net.params.get(name, [])] == [np.shape(array) for array in arrays]
        for blob, array in zip(net.params.get(name, []), arrays):
            blob.data[...] = array
    return net


def run_layer(kind, *inputs, on, weights=(), tops=1, phase=caffe.TEST, **fields):
    """One layer's top, or its list of tops. Fails unless it really ran `on` that backend."""
    bottoms, outputs = [f"x{i}" for i in range(len(inputs))], [f"y{i}" for i in range(tops)]
    sources = [source(name, np.shape(x)) for name, x in zip(bottoms, inputs)]
    subject = layer(kind, bottoms, outputs, "subject", **fields)
    net = make_net(*sources, subject, weights={"subject": weights} if len(weights) else None, phase=phase)
    results = net.forward(**dict(zip(bottoms, inputs)))
    assert net.placement()["subject"].backend == on
    return results["y0"] if tops == 1 else [results[name] for name in outputs]


def assert_close(got, want, tolerance=2e-5):
    """The same shape, and no value off by more than `tolerance` times the largest expected."""
    want = np.asarray(want, float)
    assert np.shape(got) == want.shape
    largest = np.abs(want[np.isfinite(want)]).max(initial=1e-6)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * largest)
