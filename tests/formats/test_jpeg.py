import io

import numpy as np
import pytest
from PIL import Image

from caffe_lite.formats.images import ImageError, read_image

KINDS = {
    "baseline": {},
    "progressive": {"progressive": True},
    "restart markers": {"restart_marker_blocks": 1},
    "a thumbnail": {"progressive": True, "comment": b"\xff\xda\0\x0c\3\1\0\2\x11\3\x11\0\x3f\0\xff\xd9"},
}


@pytest.fixture(params=[(mode, kind) for mode in ("L", "RGB") for kind in KINDS], ids=str)
def whole(request, rng):
    mode, kind = request.param
    file = io.BytesIO()
    Image.fromarray(rng.integers(256, size=(20, 36, 3), dtype=np.uint8)).convert(mode).save(file, "JPEG", **KINDS[kind])
    return file.getvalue()


@pytest.mark.parametrize("end", [b"", b"\xff", b"\0\0\0", b"\xff\xd9 and a camera's notes"])
def test_only_the_end_marker_may_be_missing(whole, end):
    np.testing.assert_array_equal(read_image(whole[:-2] + end), read_image(whole))


def test_no_cut_gives_other_pixels_in_silence(whole):
    expected = read_image(whole)
    for size in range(len(whole) - 2):
        try:
            pixels = read_image(whole[:size])
        except ImageError:
            continue
        np.testing.assert_array_equal(pixels, expected, err_msg=f"{size} of {len(whole)} bytes")
