"""Where the last Pillow for Python 2 gave other pixels than today's does."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from caffe_lite.scripts.python2.old_builtins import old_round

_NEAREST = 0
METHOD_NAMES = "crop", "fit", "resize"


def old_method(owner: Any, name: str) -> Callable[..., Any] | None:
    """`owner.name` as it was, if it is one of those."""
    if name == "fit" and isinstance(owner, ModuleType) and owner.__name__ == "PIL.ImageOps":
        return functools.partial(_fit, owner.fit)
    pillow = sys.modules.get("PIL.Image")
    if name in ("crop", "resize") and pillow is not None and isinstance(owner, pillow.Image):
        return functools.partial(_crop if name == "crop" else _resize, owner)
    return None


def _resize(picture: Any, size: Any, resample: int = _NEAREST, box: Any = None) -> Any:
    return picture.resize(size, resample, box)


def _fit(fit: Any, image: Any, size: Any, method: int = _NEAREST, *arguments: Any, **keywords: Any) -> Any:
    return fit(image, size, method, *arguments, **keywords)


def _crop(picture: Any, box: Any = None) -> Any:
    """A centred box often lies between pixels, and today's Python rounds a half to the even one."""
    return picture.crop(None if box is None else tuple(map(old_round, box)))
