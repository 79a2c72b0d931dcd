"""`caffe-lite run` puts this folder on PYTHONPATH, so that the Pythons that a script starts are prepared as it was.

Any Python may run this file, even one too old for caffe_lite.
"""

import os
import sys


def _prepare():  # type: () -> None
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    if sys.version_info[:2] < (3, 10):  # noqa: UP036
        return
    import importlib.util

    # This file hides any other of its name, such as Debian's.
    itself = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, itself)
    if importlib.util.find_spec("caffe_lite"):
        from caffe_lite.scripts.launcher import stand_in_as_parent

        stand_in_as_parent()


_prepare()
