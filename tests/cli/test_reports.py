"""What compare, time, tune and warmup report is what happened."""

import os
import stat
from pathlib import Path

import pytest
from support import layer, needs_posix, run_python, source

from caffe_lite.support import cache

COMMAND = "from caffe_lite.cli import main; main()"


@pytest.fixture
def relu(model):
    return model(source("x", (1, 4)), layer("ReLU", "x", "y"))


@pytest.mark.parametrize(
    "flags", ["--mode cpu", "--precision bfloat16", "--mode cpu --precision float16", "--bypass all"]
)
def test_a_run_is_not_compared_with_itself(cli, relu, device, flags):
    assert "nothing to compare" in cli.error("compare", *relu, *flags.split())


@pytest.mark.parametrize("flags", [[], ["--mode", "cpu", "--threads", 1, "--against", "--mode gpu --threads 2"]])
def test_compare_needs_the_device_that_it_is_to_use(cli, relu, monkeypatch, flags):
    monkeypatch.setattr("caffe_lite.acl.opencl.devices._current", lambda: "none is installed")
    assert "no OpenCL device" in cli("compare", *relu, *flags, status=1).stderr


@pytest.mark.parametrize(
    "mode, asked, used",
    [
        ("cpu", "float16", "float32"),
        ("cpu", "bfloat16", "bfloat16"),
        ("gpu", "float16", "float16"),
        ("gpu", "bfloat16", "float32"),
    ],
)
def test_time_gives_the_precision_that_was_used(cli, digits, device, mode, asked, used):
    result = cli("time", *digits, "-iterations", 1, "--mode", mode, "--precision", asked)
    assert f"In {used}, on" in result.stdout and ("was asked for" in result.stderr) == (asked != used)


def test_a_net_without_weights_has_no_use_for_bfloat16(cli, relu):
    assert cli.json("time", *relu, "-iterations", 1, "--precision", "bfloat16")["precision"] == "float32"


def test_tune_says_that_its_times_are_of_a_whole_stretch(cli, digits, device):
    assert "measured: the whole stretch of" in cli("tune", *digits).stdout


def test_each_variant_has_a_schedule_of_its_own(cli, relu, device, monkeypatch):
    monkeypatch.setenv("CAFFE_LITE_CACHE", os.path.abspath("cache"))
    for variant in "cpu4", "mobile", "cpu4":
        monkeypatch.setenv("CAFFE_LITE_OPENCL_VARIANT", variant)
        cli("time", *relu, "-iterations", 1, "--schedule", "auto")
    assert len(list(Path("cache").rglob("schedule-*"))) == 2


@needs_posix
def test_warmup_fills_a_cache_that_others_can_read_and_cannot_write(cli, relu):
    run_python(f"import os; os.umask(0o002); {COMMAND}", "warmup", relu[0], CAFFE_LITE_CACHE="cache")
    folder = Path("cache", cache.FORMAT)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o755
    assert {stat.S_IMODE(entry.stat().st_mode) for entry in folder.iterdir()} == {0o644}


@needs_posix
def test_warmup_fails_if_the_cache_takes_no_entry(cli, relu):
    with pytest.raises(AssertionError, match="Error: cannot write to the cache"):
        limited = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)); {COMMAND}"
        run_python(limited, "warmup", relu[0], CAFFE_LITE_CACHE="cache")
