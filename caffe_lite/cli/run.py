"""`caffe-lite run`: a pycaffe or OpenCV script, unedited."""

import os
import sys
from typing import TYPE_CHECKING

import click

from caffe_lite.cli import options
from caffe_lite.support.children import PACKAGE_ROOT

if TYPE_CHECKING:
    from caffe_lite.tools.running import RunOptions


# `python -c` searches the working folder first. Our own imports must not, whatever the script's may.
_LAUNCH = """\
import sys
search_path = sys.path[:]
sys.path[:] = [entry for entry in search_path if entry] + [{root!r}]
from caffe_lite.scripts.launcher import main
main(search_path, *{settings!r})
"""


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("-m", "is_module", is_flag=True, help="SCRIPT is the name of a module, as with `python -m`.")
@click.option(
    "--python2/--python3",
    "python_2",
    default=None,
    help="Take the files that could be either for Python 2, or none for it. [default: as each file shows]",
)
@click.option("--replace-opencv", is_flag=True, help="Also replace the Caffe loader of an OpenCV that has one.")
@click.argument("script", type=click.Path())
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
@click.option("--allow-python-layers", is_flag=True, expose_value=False, help="As a script does anyway.")
@options.script_run_options
def command(
    script: str, arguments: tuple[str, ...], is_module: bool, python_2: bool | None, replace_opencv: bool,
    run: "RunOptions",
) -> None:  # fmt: skip
    """Run a script that was written for pycaffe or cv2.dnn, in Python 2 or 3.

    In it `import caffe` gives caffe_lite, OpenCV 5 has its Caffe loader back, and so have NumPy, SciPy and others the
    names that they removed. No file is changed. Everything after SCRIPT is the script's own.
    """
    from caffe_lite.scripts.launcher import unprepared_environment

    if not is_module:
        click.Path(exists=True).convert(script, None, None)
    environment = unprepared_environment() | run.variables()
    # A new interpreter, so that the script's warnings, tracebacks, signals and exit status are as under `python`.
    launch = _LAUNCH.format(root=PACKAGE_ROOT, settings=(replace_opencv, python_2, is_module))
    line = [sys.executable, "-c", launch, script, *arguments]
    if os.name == "posix":
        os.execve(sys.executable, line, environment)
    import subprocess

    sys.exit(subprocess.call(line, env=environment))
