"""`caffe-lite run`: a pycaffe or OpenCV script, unedited."""

import os
import sys

import click


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--replace-opencv", is_flag=True, help="Also replace the Caffe loader of an OpenCV that has one.")
@click.argument("script", type=click.Path(exists=True))
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(script: str, arguments: tuple[str, ...], replace_opencv: bool) -> None:
    """Run a Python script that was written for pycaffe or cv2.dnn.

    In it `import caffe` gives caffe_lite, and OpenCV 5 has its Caffe loader back. Everything after SCRIPT is the
    script's own.
    """
    # A new interpreter, so that the script's warnings, tracebacks, signals and exit status are as under `python`.
    launch = f"from caffe_lite.compat.launcher import main; main(replace_opencv={replace_opencv})"
    line = [sys.executable, "-c", launch, script, *arguments]
    if os.name == "posix":
        os.execv(sys.executable, line)
    import subprocess

    sys.exit(subprocess.call(line))
