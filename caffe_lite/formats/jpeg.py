"""JPEGs without their end marker, as some cameras and uploads leave them."""

import re
from io import BytesIO
from typing import Any

from PIL import Image

_END = b"\xff\xd9"
_START_OF_SCAN = b"\xff\xda"
_SCAN_HEADER = re.compile(_START_OF_SCAN + b"..(?=(.{6,12}))", re.DOTALL)
_COEFFICIENTS = 64
_NOISE = bytes(range(0xE6, 0x66, -1))  # decodes to anything but the flat blocks that a decoder makes up
# Data for a decoder that still wants some, whichever of the eight restart markers it waits for.
_FILLER = _NOISE + b"".join(bytes([0xFF, 0xD0 + number]) + _NOISE for number in range(8))


def ended(opened: Any) -> Image.Image:
    """The JPEG that Pillow has just opened, with an end marker. Raises ValueError if it lacks more than that."""
    header_size = opened.fp.tell()  # Pillow has read as far as the first scan's data
    opened.fp.seek(0)
    content = opened.fp.read()
    if content.rfind(_END, header_size) >= 0:
        return opened
    content = content.rstrip(b"\xff")
    image = Image.open(BytesIO(content + _END))
    # The decoder makes up what is missing from a scan. Nothing is, if what comes next makes no difference.
    last_scan_is_whole = image.tobytes() == Image.open(BytesIO(content + _FILLER + _END)).tobytes()
    scans = content[content.rfind(_START_OF_SCAN, 0, header_size) :]
    if not last_scan_is_whole or _finished_coefficients(scans) < _COEFFICIENTS * opened.layers:
        raise ValueError("the file is truncated")
    return image


def _finished_coefficients(scans: bytes) -> int:
    """Of a block, summed over the channels. A progressive file gives some coefficients, or some bits, at a time."""
    finished = 0
    for header in _SCAN_HEADER.findall(scans):
        channels = header[0]
        first, last, bits = header[1 + 2 * channels :][:3]
        if bits & 0xF == 0:  # none are left for later
            finished += channels * (last - first + 1)
    return finished
