"""With `free_size`, one file serves every height and width that the net takes."""

import itertools
import os

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_close, convolution, layer, make_net, noise, source, trained

import caffe_lite as caffe
from caffe_lite.cli import main
from caffe_lite.proto.caffe_pb2 import NetParameter

pytest.importorskip("onnx")

from caffe_lite.tools.export import check, export_onnx

IMAGE = source("x", (1, 4, 16, 12))
PLANES = [*zip(range(5, 22), range(26, 9, -1)), (32, 24), (61, 8)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


def sizes_that_agree(net, path, planes):
    """Fails unless the file agrees at all that the net takes, and returns those."""
    session, taken = check.open_session(path), []
    for batch, plane in zip(itertools.cycle((1, 3)), planes):
        inputs = {name: noise(batch, net.blobs[name].channels, *plane) for name in net.inputs}
        try:
            expected = net.infer(**inputs)
        except caffe.CaffeError:
            continue
        for got, want in zip(session.run(list(expected), inputs), expected.values()):
            assert_close(got, want, 1e-4)
        taken.append(plane)
    return taken


def pooling(bottom, tops, **param):
    return layer("Pooling", bottom, tops, pooling_param=param)


def interp(bottoms="x", **param):
    return layer("Interp", bottoms, "y", interp_param=param)


def prior_box(**param):
    return [HALVED, layer("PriorBox", "half x", "y", prior_box_param=param)]


HALVED = pooling("x", "half", kernel_size=2, stride=2)
NETS = {
    "strided convolution": [convolution("x", "y", 3, 4, 3)],
    "dilated convolution": [convolution("x", "y", 3, 3, dilation=[2])],
    "padding that follows the size": [convolution("x", "y", 2, 3, 2, 2, pad=[0], pad_mode="SAME", dilation=[2])],
    "the same, with gaps between windows": [convolution("x", "y", 2, 2, 5, pad=[0], pad_mode="SAME")],
    "deconvolution": [convolution("x", "y", 2, 4, 3, kind="Deconvolution")],
    "crop, as in FCN": [
        HALVED,
        convolution("half", "large", 2, 6, 2, kind="Deconvolution", pad=[0]),
        layer("Crop", "large x", "y", crop_param={"axis": 2, "offset": [1, 2]}),
    ],
    "crop that cuts only at odd sizes": [
        HALVED,
        layer("Upsample", "half", "large", upsample_param={"scale": 2}),
        layer("Crop", "large x", "y"),
    ],
    "crop centre": [layer("CropCenter", "x", "y", crop_center_param={"crop_size": [0, 0, 2, 1]})],
    "interp by a zoom": [interp(zoom_factor=3)],
    "interp by a product": [interp(zoom_factor=2, zoom_multiplies=True)],
    "interp by both factors, cropped": [interp(zoom_factor=2, shrink_factor=3, pad_beg=-1, pad_end=-2)],
    "interp to a fixed size": [interp(height=16, width=12)],
    "interp of a global mean": [pooling("x", "mean", pool="AVE", global_pooling=True), interp("mean x")],
    "global maximum, then a product": [
        pooling("x", "most", global_pooling=True),
        layer("InnerProduct", "most", "y", inner_product_param={"num_output": 2, "weight_filler": {"type": "xavier"}}),
    ],
    "a long stride": [pooling("x", "y", pool="AVE", kernel_size=13, stride=11, pad=5)],
    "a map that grows only every 512 pixels": [
        convolution("x", "coarse", 2, stride=512),
        layer("Flatten", "coarse", "y"),
    ],
    "flatten and reshape": [
        layer("Permute", "x", "last", permute_param={"order": [0, 2, 3, 1]}),
        layer("Flatten", "last", "flat"),
        layer("Reshape", "flat", "pairs", reshape_param={"shape": {"dim": [0, -1, 2]}}),
        layer("Softmax", "pairs", "y", softmax_param={"axis": 2}),
    ],
    "reshape as in an RPN": [layer("Reshape", "x", "y", reshape_param={"shape": {"dim": [0, 2, -1, 0]}})],
    "shuffle": [layer("ShuffleChannel", "x", "y", shuffle_channel_param={"group": 2})],
    "depth to space": [layer("DepthToSpace", "x", "y", depth_to_space_param={"block_size": 2, "data_format": "NCHW"})],
    "mvn": [layer("MVN", "x", "y", mvn_param={"across_channels": True})],
    "lrn within a channel": [layer("LRN", "x", "y", lrn_param={"norm_region": "WITHIN_CHANNEL", "local_size": 3})],
    "priors": prior_box(min_size=[3], max_size=[7], aspect_ratio=[2], clip=True, variance=[0.1, 0.2, 0.3, 0.4]),
    "priors with a step and an image size": prior_box(min_size=[3], step_h=2, step_w=3, img_size=30, offset=0.25),
    "priors of FaceBoxes": prior_box(min_size=[32, 64], fork="FACEBOXES"),
    "priors of TextBoxes": prior_box(min_size=[4], aspect_ratio=[3], fork="TEXTBOXES"),
}


@pytest.mark.parametrize("layers", NETS.values(), ids=NETS)
def test_a_net_agrees_at_other_sizes(layers, path):
    net = trained(make_net(IMAGE, *layers))
    assert export_onnx(net, path, free_size=True).inputs == {"x": ["batch", 4, "height", "width"]}
    assert sizes_that_agree(net, path, PLANES) == PLANES


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 5), st.integers(1, 5), st.integers(0, 4), st.sampled_from(["MAX", "AVE"]), *[st.booleans()] * 2)
def test_pooling_rounds_as_in_caffe_at_every_size(tmp_path_factory, kernel, stride, pad, kind, ceil_mode, include_pad):
    stride = min(stride, kernel) if kind == "AVE" else stride
    param = {"kernel_size": kernel, "stride": stride, "pad": pad % kernel, "ceil_mode": ceil_mode}
    net = make_net(IMAGE, pooling("x", "y", pool=kind, avg_include_pad=include_pad, **param))
    path = tmp_path_factory.mktemp("pool") / "net.onnx"
    export_onnx(net, path, free_size=True)
    assert len(sizes_that_agree(net, path, [(1, 2), (3, 4), *PLANES])) >= len(PLANES)


def test_a_net_that_takes_only_multiples_is_checked_at_those(path):
    unpooled = [
        pooling("x", "small mask", kernel_size=4, stride=4),
        layer("Upsample", "small mask", "large", upsample_param={"scale": 4}),
    ]
    net = make_net(IMAGE, *unpooled, layer("Concat", "x large", "y"))
    assert export_onnx(net, path, free_size=True).checked_sizes == [(16, 12), (20, 20), (56, 32), (12, 12)]
    assert sizes_that_agree(net, path, [(8, 28), (9, 8), (40, 4)]) == [(8, 28), (40, 4)]


def test_images_of_one_size_change_together(path):
    net = make_net(IMAGE, source("z", (1, 1, 16, 12)), layer("Concat", "x z", "y"))
    assert export_onnx(net, path, free_size=True).inputs["z"] == ["batch", 1, "height", "width"]
    assert sizes_that_agree(net, path, PLANES) == PLANES


def test_the_size_can_be_free_while_the_batch_is_fixed(path):
    net = make_net(IMAGE, HALVED)
    report = export_onnx(net, path, free_size=True, free_batch=False)
    assert (report.outputs, report.checked_batches) == ({"half": [1, 4, None, None]}, [1])
    assert sizes_that_agree(net, path, [(7, 9)]) == [(7, 9)]


BOUND = {
    "a product, though it takes a few sizes": [
        pooling("x", "half", kernel_size=8, stride=8),
        layer("InnerProduct", "half", "y", inner_product_param={"num_output": 2}),
    ],
    "a reshape": [layer("Reshape", "x", "y", reshape_param={"shape": {"dim": [0, 4, 192]}})],
    "an average that leaves the map": [pooling("x", "y", pool="AVE", kernel_size=1, stride=2)],
    "a fractional scale": [layer("ResizeNearest", "x", "y", resize_nearest_param={"height_scale": 1.5})],
    "a pyramid": [layer("SPP", "x", "y", spp_param={"pyramid_height": 2})],
}


@pytest.mark.parametrize("layers", BOUND.values(), ids=BOUND)
def test_a_net_that_is_bound_to_its_size_is_refused_by_name(layers, path):
    with pytest.raises(caffe.CaffeError, match=r'cannot free the height and the width: .*layer "y"'):
        export_onnx(trained(make_net(IMAGE, *layers)), path, free_size=True)
    assert not os.listdir(path.parent)


def test_a_net_without_an_image_is_refused(path):
    with pytest.raises(caffe.CaffeError, match="expected an input with four axes"):
        export_onnx(make_net(source("x", (2, 3)), layer("TanH", "x", "y")), path, free_size=True)


def test_the_command_says_which_sizes_it_checked(path, tmp_path):
    (prototxt := tmp_path / "net.prototxt").write_text(str(NetParameter(layer=[IMAGE, HALVED])))
    output = CliRunner().invoke(main, ["export", str(prototxt), "-o", str(path), "--free-size"]).output
    assert "batch x 4 x height x width" in output
    assert "on 16x12, 17x18, 54x31, 10x9." in " ".join(output.split())
