"""The net only doubles its input, so predictions show exactly what was fed to it."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from caffe_lite import demo, io
from caffe_lite.classifier import Classifier
from caffe_lite.detector import Detector
from caffe_lite.errors import CaffeError
from caffe_lite.net_spec import NetSpec
from caffe_lite.net_spec import layers as L

MEAN = np.array([104.0, 117.0, 123.0])
SETTINGS = {"mean": MEAN, "raw_scale": 255, "input_scale": 0.01, "channel_swap": (1, 2, 0)}
PIXELS = np.random.default_rng(0).integers(0, 256, (2, 20, 25, 3), dtype=np.uint8)
IMAGES = PIXELS / np.float32(255)


@pytest.fixture
def files(tmp_path):
    n = NetSpec()
    n.data = L.Input(shape={"dim": [3, 3, 8, 8]})
    n.twice = L.Scale(n.data)
    net = n.to_proto()
    (tmp_path / "net.prototxt").write_text(str(net))
    net.layer[1].blobs.append(io.array_to_blobproto([2, 2, 2]))
    (tmp_path / "net.caffemodel").write_bytes(net.SerializeToString())
    return str(tmp_path / "net.prototxt"), str(tmp_path / "net.caffemodel")


@pytest.fixture
def picture(tmp_path):
    Image.fromarray(PIXELS[0]).save(tmp_path / "a.png")
    return str(tmp_path / "a.png")


def output(crop):
    return 2 * ((crop[..., [1, 2, 0]] * 255 - MEAN) * 0.01).transpose(2, 0, 1)


def test_the_centre_crop(files):
    model = Classifier(*files, image_dims=np.array([20, 25]), **SETTINGS)
    assert_allclose(model.predict(iter(IMAGES), False), [output(image[6:14, 8:16]) for image in IMAGES], atol=1e-5)


def test_oversampling_averages_ten_crops_of_each_image(files):
    for image, row in zip(IMAGES, Classifier(*files, image_dims=(20, 25), **SETTINGS).predict(IMAGES), strict=True):
        corners = [(0, 0), (0, 17), (12, 0), (12, 17), (6, 8)]
        mean = np.mean([output(image[y : y + 8, x : x + 8]) for y, x in corners], axis=0)
        assert_allclose(row, (mean + mean[..., ::-1]).ravel() / 2, atol=1e-5)


@pytest.mark.parametrize(
    "image_dims, inputs, message", [((7, 9), IMAGES, "at least"), (None, [], "one image"), (None, IMAGES[0], "a list")]
)
def test_predict_refuses(files, image_dims, inputs, message):
    with pytest.raises(ValueError, match=message):
        Classifier(*files, image_dims=image_dims).predict(inputs)


def test_the_demo_model_reads_its_digits():
    images = [io.load_image(path, color=False) for path in demo.IMAGES]
    scores = Classifier(demo.PROTOTXT, demo.CAFFEMODEL).predict(images, oversample=False)
    assert scores.argmax(axis=1).tolist() == list(range(10))


def test_windows_are_warped_and_scored_in_order(files, picture):
    windows = [(0, 0, 8, 8), (3, 4, 19, 10), (5, 5, 6, 6), (10, 10, 40, 40)]
    detector = Detector(*files, **SETTINGS)
    found = detector.detect_windows(zip([picture, picture], [windows, []]))
    assert [(d["filename"], d["window"]) for d in found] == [(picture, window) for window in windows]
    for detection, (y0, x0, y1, x1) in zip(found, windows):
        assert_allclose(detection["prediction"], output(io.resize_image(IMAGES[0, y0:y1, x0:x1], (8, 8))), atol=1e-5)
    assert detector.detect_windows([]) == []


def test_context_surrounds_the_window_and_is_the_mean_beyond_the_image(files):
    detector = Detector(*files, context_pad=2, **SETTINGS)
    assert_allclose(detector.crop(IMAGES[0], [8, 8, 11, 11]), IMAGES[0, 6:14, 6:14], atol=1e-6)
    corner = detector.crop(IMAGES[0], np.array([0, 0, 3, 3]))
    assert_allclose(corner[2:, 2:], IMAGES[0, :6, :6], atol=1e-6)
    assert_allclose(output(corner)[:, :2], 0, atol=1e-5)
    assert_allclose(output(corner)[:, :, :2], 0, atol=1e-5)


@pytest.mark.parametrize("context_pad", [None, 2])
@pytest.mark.parametrize("window", [(90, 90, 95, 95), (-9, -9, -7, -7), (9, 9, 2, 2), (1, 2, 3), (0, 0, np.nan, 4)])
def test_a_window_without_pixels_is_refused(files, context_pad, window):
    with pytest.raises(ValueError, match="window"):
        Detector(*files, context_pad=context_pad).crop(IMAGES[0], window)


def test_selective_search_asks_the_outside_module(files, picture, monkeypatch):
    detector = Detector(*files, **SETTINGS)
    with pytest.raises(CaffeError, match="detect_windows"):
        detector.detect_selective_search([picture])
    module = SimpleNamespace(get_windows=lambda paths, cmd: [np.array([[1.0, 2.0, 9.0, 10.0]]) for _ in paths])
    monkeypatch.setitem(sys.modules, "selective_search_ijcv_with_python", module)
    (detection,) = detector.detect_selective_search([picture])
    assert_allclose(detection["prediction"], output(IMAGES[0, 1:9, 2:10]), atol=1e-5)
