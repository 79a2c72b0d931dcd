"""What holds for a whole process once a file of Python 2 runs in it."""

import functools
import io
import sys
from typing import Any

from caffe_lite.compat.import_hooks import after_import
from caffe_lite.scripts.python2.namespace import Python2Builtins


@functools.cache
def prepare_for_python_2() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="surrogateescape")  # so that a byte above 127 can be printed
    after_import("numpy", _print_numbers_plainly)
    after_import("skimage.transform", _resize_without_smoothing)


def _print_numbers_plainly(numpy: Any) -> None:
    """As [1.5], not as [np.float32(1.5)]."""
    if int(numpy.__version__.partition(".")[0]) >= 2:
        numpy.set_printoptions(legacy="1.25")


def _resize_without_smoothing(transform: Any) -> None:
    """The defaults of the last scikit-image for Python 2."""
    for name in "resize", "rescale":
        setattr(transform, name, _with_old_defaults(getattr(transform, name)))


def _with_old_defaults(resize: Any) -> Any:
    @functools.wraps(resize)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if isinstance(sys._getframe(1).f_builtins, Python2Builtins):
            keywords.setdefault("anti_aliasing", False)
            if len(arguments) < 3:
                keywords.setdefault("order", 1)
            if len(arguments) < 4:
                keywords.setdefault("mode", "constant")
        return resize(*arguments, **keywords)

    return call
