"""What NumPy, SciPy, Pillow, scikit-image, PyYAML and OpenCV once had. Each function is given the library's module."""

import functools
import importlib
import math
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

_NUMPY_RENAMED = {
    "alltrue": "all", "sometrue": "any", "product": "prod", "cumproduct": "cumprod", "round_": "round",
    "rank": "ndim", "row_stack": "vstack", "trapz": "trapezoid", "mat": "asmatrix", "float_": "float64",
    "complex_": "complex128", "cfloat": "complex128", "longfloat": "longdouble", "string_": "bytes_",
    "unicode_": "str_", "bool8": "bool_", "int0": "intp", "uint0": "uintp", "NaN": "nan", "NAN": "nan", "Inf": "inf",
    "Infinity": "inf", "infty": "inf", "PINF": "inf",
}  # fmt: skip
_OPENCV_RENAMED = {
    "CV_AA": "LINE_AA",
    "CV_LOAD_IMAGE_COLOR": "IMREAD_COLOR",
    "CV_LOAD_IMAGE_GRAYSCALE": "IMREAD_GRAYSCALE",
    "CV_LOAD_IMAGE_UNCHANGED": "IMREAD_UNCHANGED",
    "CV_WINDOW_AUTOSIZE": "WINDOW_AUTOSIZE",
}


def _renamed(module: Any, names: dict[str, str]) -> dict[str, Any]:
    return {old: vars(module)[new] for old, new in names.items() if new in vars(module)}


@functools.cache
def _numpy(numpy: Any) -> dict[str, Any]:
    return {
        **{kind.__name__: kind for kind in (bool, int, float, complex, str, object)},
        **_renamed(numpy, _NUMPY_RENAMED),
        "long": int,
        "unicode": str,
        "NINF": -math.inf,
        "math": math,
        "warnings": importlib.import_module("warnings"),
        "alen": len,
        "asscalar": lambda array: array.item(),
        "asfarray": lambda values, dtype=float: numpy.asarray(
            values, dtype if numpy.dtype(dtype).kind in "fc" else float
        ),
        "in1d": lambda values, *arguments, **keywords: numpy.isin(numpy.ravel(values), *arguments, **keywords),
        "msort": lambda values: numpy.sort(values, axis=0),
        "VisibleDeprecationWarning": numpy.exceptions.VisibleDeprecationWarning,
    }


@functools.cache
def _scipy(scipy: Any) -> dict[str, Any]:
    """It repeated NumPy's names."""
    numpy = importlib.import_module("numpy")
    repeated = {name: value for name, value in vars(numpy).items() if name not in scipy.__all__}
    random = importlib.import_module("numpy.random")
    return repeated | {"random": random, "rand": random.rand, "randn": random.randn, "misc": _scipy_misc()}


def _scipy_misc() -> Any:
    return importlib.import_module("scipy.misc")


@functools.cache
def _opencv(cv2: Any) -> dict[str, Any]:
    """OpenCV 2 kept many constants in `cv2.cv`."""
    constants = {f"CV_{name.removeprefix('COLOR_')}": value for name, value in vars(cv2).items() if name.isupper()}
    renamed = _renamed(cv2, _OPENCV_RENAMED)
    return renamed | {"cv": SimpleNamespace(**constants | renamed, CV_FOURCC=cv2.VideoWriter_fourcc)}


NAMES: dict[str, Callable[[Any], dict[str, Any]]] = {
    "numpy": _numpy,
    "scipy": _scipy,
    "scipy.ndimage": lambda ndimage: {"imread": _scipy_misc().imread},
    "PIL": lambda pillow: {"PILLOW_VERSION": pillow.__version__},
    "PIL.Image": lambda image: _renamed(
        image, {"ANTIALIAS": "LANCZOS", "LINEAR": "BILINEAR", "CUBIC": "BICUBIC", "fromstring": "frombytes"}
    ),
    "cv2": _opencv,
}


def _repair_numpy(numpy: Any) -> None:
    _repair_fromstring(numpy)
    _repair_print_options(numpy)


def _repair_print_options(numpy: Any) -> None:
    """No array's size is above a threshold of NaN, or in Python 2 above one of "nan", so all were printed whole."""
    own = numpy.set_printoptions

    @functools.wraps(own)
    def set_printoptions(precision: Any = None, threshold: Any = None, *arguments: Any, **keywords: Any) -> None:
        is_endless = isinstance(threshold, str) or (threshold is not None and math.isnan(threshold))
        own(precision, sys.maxsize if is_endless else threshold, *arguments, **keywords)

    numpy.set_printoptions = set_printoptions


def _repair_fromstring(numpy: Any) -> None:
    """`fromstring` without a separator read binary data."""
    own = numpy.fromstring

    @functools.wraps(own)
    def fromstring(string: Any, dtype: Any = float, count: int = -1, sep: str = "", **keywords: Any) -> Any:
        if sep:
            return own(string, dtype, count, sep=sep, **keywords)
        data = string.encode("utf-8", "surrogateescape") if isinstance(string, str) else string
        return numpy.frombuffer(data, dtype, count).copy()

    numpy.fromstring = fromstring


def _repair_yaml(yaml: Any) -> None:
    """The default is the last that PyYAML had, which makes tuples but calls no code."""
    for name in "load", "load_all":
        function = getattr(yaml, name)
        function.__defaults__ = function.__defaults__ or (yaml.FullLoader,)


def _repair_fonts(fonts: Any) -> None:
    for kind in fonts.ImageFont, fonts.FreeTypeFont:
        kind.getsize = lambda font, text, *arguments, **keywords: font.getbbox(text)[2:]


def _repair_drawing(drawing: Any) -> None:
    drawing.ImageDraw.textsize = lambda draw, text, font=None, **keywords: draw.textbbox((0, 0), text, font)[2:]


def _repair_rescale(transform: Any) -> None:
    """It left a picture's colours alone, unless `multichannel` was false."""
    own = transform.rescale

    @functools.wraps(own)
    def rescale(image: Any, scale: Any, *arguments: Any, multichannel: bool | None = None, **keywords: Any) -> Any:
        scales_two_axes = not hasattr(scale, "__len__") or len(scale) < 3
        if multichannel or (multichannel is None and image.shape[2:] in ((3,), (4,)) and scales_two_axes):
            keywords.setdefault("channel_axis", -1)
        return own(image, scale, *arguments, **keywords)

    transform.rescale = rescale


# What is more than a name of a module.
REPAIRS: dict[str, Callable[[Any], None]] = {
    "numpy": _repair_numpy,
    "yaml": _repair_yaml,
    "skimage.transform": _repair_rescale,
    "PIL.ImageFont": _repair_fonts,
    "PIL.ImageDraw": _repair_drawing,
}
