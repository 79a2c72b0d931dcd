"""DetectionModel and its like, beside OpenCV 4's."""

import pickle

import numpy as np
import pytest
from opencv_support import assert_same, caffemodel, cv2, needs_opencv_4
from support import noise, run_python

import caffe_lite as caffe
from caffe_lite import dnn

pytestmark = needs_opencv_4
MAPS = """
    input: "data" input_shape { dim: [1, 3, 12, 16] }
    layer { name: "c" type: "Convolution" bottom: "data" top: "c"
            convolution_param { num_output: 4 kernel_size: 4 stride: 4 } }
"""
DETECTOR = """
    layer { name: "flat" type: "Flatten" bottom: "c" top: "flat" }
    layer { name: "loc" type: "TanH" bottom: "flat" top: "loc" }
    layer { name: "conf" type: "Sigmoid" bottom: "flat" top: "conf" }
    layer { name: "p" type: "PriorBox" bottom: "c" bottom: "data" top: "p"
            prior_box_param { min_size: 6 variance: 0.2 clip: false } }
    layer { name: "found" type: "DetectionOutput" bottom: "loc" bottom: "conf" bottom: "p" top: "found"
            detection_output_param { num_classes: 4 share_location: true background_label_id: 0 keep_top_k: 20
                nms_param { nms_threshold: 0.45 top_k: 100 } code_type: CENTER_SIZE confidence_threshold: 0.1 } }
"""
PICTURE = np.random.default_rng(0).integers(256, size=(90, 70, 3), dtype=np.uint8)


@pytest.fixture
def files(tmp_path):
    def write(text):
        (tmp_path / "net.prototxt").write_text(text)
        (tmp_path / "net.caffemodel").write_bytes(caffemodel(c=[noise(4, 3, 4, 4), noise(4)]))
        return str(tmp_path / "net.caffemodel"), str(tmp_path / "net.prototxt")

    return write


SETTINGS = {
    "all at once": lambda model: model.setInputParams(scale=0.004, size=(20, 8), mean=(99, 120, 140), swapRB=True),
    "the declared size": lambda model: model.setInputScale(0.004).setInputMean(128),
    "cropped": lambda model: (model.setInputSize(16, 16), model.setInputCrop(True), model.setInputScale((0.001,) * 3)),
}


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize(
    "wrapper, method, arguments",
    [
        ("Model", "predict", ()),
        ("SegmentationModel", "segment", ()),
        ("KeypointsModel", "estimate", (2.0,)),
        ("DetectionModel", "detect", (0.6,)),
        ("DetectionModel", "detect", (1.5,)),
    ],
)
def test_a_wrapper_gives_the_same(files, settings, wrapper, method, arguments):
    paths, results = files(MAPS + DETECTOR * (method == "detect")), []
    for module in dnn, cv2.dnn:
        model = getattr(module, wrapper)(*paths)
        SETTINGS[settings](model)
        results.append(getattr(model, method)(PICTURE, *arguments))
    assert_same(*results)


@pytest.mark.parametrize("applies_softmax", [False, True])
def test_classification(files, applies_softmax):
    results = []
    for module in dnn, cv2.dnn:
        model = module.ClassificationModel(module.readNet(*files(MAPS)))
        model.setInputScale(0.002)
        model.setEnableSoftmaxPostProcessing(applies_softmax)
        results.append(model.classify(cv2.UMat(PICTURE) if module is dnn else PICTURE))
    assert results[0] == pytest.approx(results[1], rel=1e-4)


def test_errors_are_opencvs_too(files):
    net = dnn.readNet(*files(MAPS))
    failures = net.forward, lambda: net.getLayer("absent"), lambda: dnn.DetectionModel(net).detect(PICTURE)
    for fail in (*failures, lambda: dnn.readNet("absent.prototxt")):
        with pytest.raises(cv2.error) as caught:
            fail()
        copy = pickle.loads(pickle.dumps(caught.value))
        assert isinstance(copy, caffe.CaffeError) and isinstance(copy, cv2.error)
        assert copy.msg == str(caught.value)


def test_a_patched_opencv_gives_caffe_models_to_these_wrappers_and_keeps_others(files):
    script = """
        import sys, cv2, caffe_lite.dnn
        read_by_opencv = cv2.dnn.readNet
        caffe_lite.dnn.patch_cv2(force=True)
        assert type(cv2.dnn_DetectionModel(*sys.argv[1:])) is caffe_lite.dnn.DetectionModel
        assert type(cv2.dnn.Model(cv2.dnn.readNet(*sys.argv[1:]))) is caffe_lite.dnn.Model
        for module in cv2.dnn, caffe_lite.dnn:
            model = module.Model(read_by_opencv(*sys.argv[1:]))
            print(type(model).__module__, isinstance(model, cv2.dnn.Model))
    """
    assert run_python(script, *files(MAPS)).stdout.split() == ["cv2.dnn", "True"] * 2
