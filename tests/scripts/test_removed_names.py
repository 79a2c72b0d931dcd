"""The names that libraries have removed, which `caffe-lite run` puts back."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caffe_lite.scripts.removed import cython_boxes

CASES = {
    "numpy": "import numpy as np; assert np.ones(1, np.float).astype(np.int).tostring() and np.product([2, 3]) == 6",
    "numpy's fromstring": "import numpy as np; assert np.fromstring(b'ab', np.uint8).tolist() == [97, 98] and np.Inf"
    " == np.float('inf')",
    "scipy": "import scipy; from scipy.ndimage import imread\n"
    "assert scipy.misc.imread is imread and scipy.zeros(1) == 0",
    "pillow": "import Image; from PIL import ImageDraw; im = Image.new('L', (4, 4)).resize((2, 2), Image.ANTIALIAS)\n"
    "assert ImageDraw.Draw(im).textsize('ab')[0] > ImageDraw.Draw(im).textsize('a')[0]",
    "yaml": "import yaml, time; assert yaml.load('a: !!python/tuple [1]') == {'a': (1,)} and time.clock()",
    "standard library": "from collections import Mapping; import inspect, imp\n"
    "assert inspect.getargspec(lambda a: 0).args",
    "scikit-image": "import numpy as np; from skimage.transform import rescale\n"
    "assert rescale(np.ones((4, 6, 3), np.float), 0.5).shape == (2, 3, 3)",
    "opencv": "import cv2; assert (cv2.CV_LOAD_IMAGE_COLOR, cv2.cv.CV_BGR2GRAY, cv2.cv.CV_CAP_PROP_FPS) == (1, 6, 5)",
}


@pytest.mark.parametrize("code", CASES.values(), ids=CASES)
def test_a_removed_name_is_back_and_one_line_says_so(run, code):
    if "skimage" in code:
        pytest.importorskip("skimage")
    result = run(code)
    assert result.returncode == 0, result.stderr
    assert sum(line.startswith("caffe-lite:") for line in result.stderr.splitlines()) == 1


def test_a_name_that_never_was_is_still_an_error(run):
    assert "has no attribute 'flaot'" in run("import numpy; numpy.flaot").stderr


@pytest.mark.parametrize("code", ["from caffe.model_libs import *", "from caffe import model_libs"])
def test_ssds_model_libs_is_explained(run, code):
    assert "ImportError: caffe.model_libs is the part of SSD's fork" in run(code).stderr


def test_installed_packages_see_todays_libraries(words, tmp_path):
    files = {"site-packages/probe.py": "import time\nhas = hasattr(time, 'clock')"}
    code = "import probe, time\nprint(probe.has, hasattr(time, 'clock'))"
    assert words(code, files=files, PYTHONPATH=str(tmp_path / "scripts/site-packages")) == ["False", "True"]


def test_a_plain_import_patches_nothing(words):
    code = """
        import caffe_lite, numpy, os, sys, time
        caffe_lite.Net("net.prototxt").forward()
        print(hasattr(numpy, "float"), hasattr(time, "clock"), "fissix" in sys.modules, "CAFFE_LITE_RUN" in os.environ)
    """
    assert words(code, launcher=()) == ["False"] * 4


def test_scipys_image_functions(tmp_path):
    """The values are SciPy 1.2.1's."""
    misc = pytest.importorskip("caffe_lite.scripts.removed.scipy_misc")
    ramp = np.arange(8.0).reshape(2, 4) / 10
    assert misc.bytescale(ramp).tolist() == [[0, 36, 73, 109], [146, 182, 219, 255]]
    assert misc.imresize(ramp, (1, 2)).tolist() == [[99, 156]]
    assert [misc.imresize(ramp, size).shape for size in (200, 0.5)] == [(4, 8), (1, 2)]
    assert misc.toimage(np.zeros((3, 5, 6))).size == (6, 5)
    misc.imsave(tmp_path / "a.png", np.stack([ramp] * 3, 2))
    assert misc.imread(tmp_path / "a.png").shape == (2, 4, 3)
    assert misc.imread(tmp_path / "a.png", flatten=True).tolist() == misc.bytescale(ramp).tolist()


def test_fast_rcnns_cython_modules_need_no_build(words):
    code = """
        import numpy as np
        from nms.gpu_nms import gpu_nms
        from nms.cpu_nms import cpu_nms
        boxes = np.float32([[0, 0, 9, 9, 0.5], [0, 0, 9, 4, 0.9]])
        print(*gpu_nms(boxes, 0.5, device_id=0), "and", *cpu_nms(boxes, 0.5))
    """
    files = {"nms/__init__.py": "", "nms/cpu_nms.so": "built for Python 2"}
    assert words(code, files=files) == ["1", "0", "and", "1"]
    assert words("from utils.cpu_nms import own; print(own)", files={"utils/cpu_nms.py": "own = 5"}) == ["5"]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 40), st.integers(0, 1000))
def test_suppression_keeps_what_the_greedy_rule_keeps(count, seed):
    rng = np.random.default_rng(seed)
    corners = rng.integers(0, 30, (count, 2))
    rows = np.float32(np.c_[corners, corners + rng.integers(0, 30, (count, 2)), rng.permutation(count)])
    overlaps, kept = cython_boxes.bbox_overlaps(rows.astype(float), rows.astype(float)), []
    for row in np.argsort(-rows[:, 4]):
        if not (overlaps[row, kept] >= 0.3127).any():
            kept.append(row)
    assert cython_boxes.cpu_nms(rows, 0.3127) == kept
