import os
import subprocess
import sys

import pytest
from support import layer, source

import caffe_lite as caffe
from caffe_lite import acl, demo
from caffe_lite.cli import output

HOSTILE_NAMES = ['<b>"x"</b>', "=1+1", "[bold red]x[/]", ":smile:"]


def test_no_help_imports_anything_heavy():
    script = """
import sys
from caffe_lite.cli import main
for command in [[]] + [[name] for name in main.list_commands(None)]:
    main([*command, "--help"], standalone_mode=False)
sys.exit(", ".join({"numpy", "rich", "google.protobuf", "PIL", "pyopencl"} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("Usage:") > 10


def test_the_package_runs_as_a_module():
    printed = subprocess.check_output([sys.executable, "-m", "caffe_lite", "--version"], text=True)
    assert printed == f"caffe-lite, version {caffe.__version__}\n"


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        (["clasify"], 2, 'did you mean "classify"?'),
        (["options"], 2, "no command"),
        (["time"], 2, "expected one prototxt"),
        (["time", "absent.prototxt"], 1, "absent.prototxt: cannot read"),
        (["time", demo.CAFFEMODEL, demo.PROTOTXT], 1, "swapped"),
        (["time", demo.PROTOTXT, "--threads", "0"], 2, "--threads"),
        (["time", demo.PROTOTXT, "--shape", "1x0"], 2, "above 0"),
        (["time", demo.PROTOTXT, "--shape", "image=1x1x8x8"], 1, 'no input "image"'),
        (["time", demo.PROTOTXT, "--shape", "1x3x28x28"], 1, 'layer "conv1"'),
        (["time", demo.PROTOTXT, "--mode", "cpu", "--bypass", "cnov"], 1, "cnov"),
        (["time", demo.PROTOTXT, "--placement", "absent.json", "--mode", "cpu"], 1, "absent.json"),
        (["classify", demo.PROTOTXT, demo.CAFFEMODEL, demo.PROTOTXT], 1, "not an image"),
        (["classify", demo.PROTOTXT, demo.CAFFEMODEL, demo.IMAGES[0], "--scale", "1/0"], 2, "expected numbers"),
        (["classify", demo.PROTOTXT, demo.CAFFEMODEL, demo.IMAGES[0], "--mean", "1,2,3"], 1, "3 channels"),
        (["forward", demo.PROTOTXT, demo.CAFFEMODEL, demo.IMAGES[0], "--blob", "prop"], 1, 'did you mean "prob"'),
        (["forward", demo.PROTOTXT, demo.CAFFEMODEL, demo.IMAGES[0], "-o", "no/folder.npz"], 1, "cannot write"),
    ],
)
def test_an_error_is_one_line(cli, arguments, status, words):
    assert words in cli.error(*arguments, status=status)


def test_traceback_lets_the_error_through(cli):
    with pytest.raises(caffe.CaffeError):
        cli("--traceback", "time", "absent.prototxt")


@pytest.mark.parametrize("command", ["inspect", "time", "compare"])
def test_names_stay_text_in_tables(cli, model, command):
    names = [*HOSTILE_NAMES, "\x1b[2J\n"]
    layers = [layer("ReLU", "x", "x", name) for name in names]
    flags = [] if command == "inspect" else ["--mode", "cpu", "--threads", 1]
    flags += ["--against", "--threads 2"] if command == "compare" else []
    printed = cli(command, *model(source("x", (1, 4)), *layers), *flags).stdout
    assert all(name in printed for name in [*HOSTILE_NAMES, r"\x1b[2J\n"])


def test_flags_beat_the_environment_and_end_with_the_command(cli, digits, monkeypatch):
    monkeypatch.setenv("CAFFE_LITE_MODE", "gpu")
    monkeypatch.setenv("CAFFE_LITE_PRECISION", "bfloat16")
    threads, flags = caffe.get_num_threads(), "--mode cpu --precision float32 --threads 3 --bypass fc -iterations 1"
    timing = cli.json("time", *digits, *flags.split())
    assert (timing["threads"], timing["precision"], timing["profile"]["device"]) == (3, "float32", None)
    assert (caffe.get_num_threads(), acl.get_bypass(), os.environ["CAFFE_LITE_MODE"]) == (threads, 0, "gpu")


def test_the_device_flag_beats_the_variable(cli, digits, device, monkeypatch):
    monkeypatch.setenv("CAFFE_LITE_DEVICE", "no such device")
    timing = cli.json("time", *digits, "--mode=gpu", "--device=0", "-iterations=1")
    assert {row["backend"] for row in timing["profile"]["layers"][1:]} == {"opencl"}
    assert os.environ["CAFFE_LITE_DEVICE"] == "no such device"


@pytest.mark.parametrize(
    "flags, on_cpu",
    [
        (["-gpu", "0"], set()),
        (["--bypass", "conv,fc"], {"conv1", "conv2", "conv3", "fc"}),
        (["--bypass-layers", "pool[12]", "--bypass-layers", "prob"], {"pool1", "pool2", "prob"}),
    ],
)
def test_flags_place_layers(cli, digits, device, flags, on_cpu):
    layers = cli.json("time", *digits, "-iterations=1", *flags)["profile"]["layers"]
    assert {row["name"] for row in layers if row["backend"] == "cpu"} == on_cpu | {"data"}


@pytest.mark.parametrize(
    "value, text",
    [(0, "0"), (999, "999"), (1000, "1 k"), (25_610_269, "25.6 M"), (999_800, "999.8 k"), (7.7e9, "7.7 G")],
)
def test_quantities(value, text):
    assert output.quantity(value) == text
