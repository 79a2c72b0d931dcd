"""What a save leaves in its folder, whatever goes wrong."""

import importlib.util
import json
import os
import stat

import pytest
from support import needs_posix, run_python, small_net

import caffe_lite as caffe
from caffe_lite.support.files import atomic_path

KILLED_WHILE_SAVING = """
import os, sys
from caffe_lite.support.files import atomic_path

with atomic_path(sys.argv[1]) as scratch:
    scratch.write_text("half")
    os._exit(0)
"""


def test_the_next_save_clears_up_after_a_killed_one(tmp_path):
    (tmp_path / ".mine.part").touch()
    for _ in range(2):
        run_python(KILLED_WHILE_SAVING, tmp_path / "killed")
        assert len(list(tmp_path.glob(".*.part"))) == 2
        small_net().save(tmp_path / "next")
        assert sorted(os.listdir(tmp_path)) == [".mine.part", "next"]


def test_a_save_that_is_under_way_is_left_alone(tmp_path):
    with atomic_path(tmp_path / "slow") as scratch:
        scratch.write_text("whole")
        small_net().save(tmp_path / "of a thread")
        run_python("import sys, support; support.small_net().save(sys.argv[1])", tmp_path / "of a process")
    assert (tmp_path / "slow").read_text() == "whole" and len(os.listdir(tmp_path)) == 3


SAVES = {
    "weights.caffemodel": "net.save(path)",
    **({"weights.h5": "net.save_hdf5(path)"} if importlib.util.find_spec("h5py") else {}),
    "placement.json": "net.save_placement(path)",
    "trace.json": "profile.save_trace(path)",
    "blobs.npy": "save_arrays(path, {'x': pixels})",
    "blobs.npz": "save_arrays(path, {'x': pixels})",
    "video.mp4": "save_video(path)",
    **{f"picture.{suffix}": "save_picture(pixels, path)" for suffix in ("jpg", "png", "bmp", "tif", "ppm", "webp")},
}
ON_A_FULL_DISK = """
import json, os, resource, sys
from fractions import Fraction
import numpy as np, pytest, support
import caffe_lite as caffe
from caffe_lite.formats.video_writing import writing_video
from caffe_lite.tools.forwarding import save_arrays
from caffe_lite.tools.answers.pictures import save_picture

def save_video(path):
    with writing_video(path, (64, 64), Fraction(10)) as add_frame:
        add_frame(pixels, 0)

os.chdir(sys.argv[1])
net, pixels = support.small_net(64), np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
profile = net.profile()
for path, save in json.loads(sys.argv[2]).items():
    resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
    eval(save)
    whole = open(path, "rb").read()
    for room in len(whole) // 2, len(whole) - 1:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, -1))
        with pytest.raises(caffe.CaffeError, match=f"{path}: cannot write"):
            eval(save)
        assert open(path, "rb").read() == whole, path
"""


@needs_posix
def test_on_a_full_disk_every_kind_of_file_is_an_error_and_the_old_one_stays(tmp_path):
    assert run_python(ON_A_FULL_DISK, tmp_path, json.dumps(SAVES)).stderr.count("Traceback") == 0
    assert sorted(os.listdir(tmp_path)) == sorted(SAVES)


@needs_posix
def test_rows_that_do_not_fit_on_the_disk_leave_the_hdf5_file_as_it_was(tmp_path):
    pytest.importorskip("h5py")
    script = """
        import resource, sys
        import numpy as np, pytest
        from caffe_lite import CaffeError
        from caffe_lite.formats.datasets import append_hdf5_rows, write_hdf5_rows

        path, rows = sys.argv[1], {"data": np.ones((50, 1000), "f")}
        write_hdf5_rows(path, rows)
        append_hdf5_rows(path, rows)
        whole = open(path, "rb").read()
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) + 5000, -1))
        with pytest.raises(CaffeError, match="cannot write"):
            append_hdf5_rows(path, rows)
        assert len(whole) > 400_000 and open(path, "rb").read() == whole
    """
    assert run_python(script, tmp_path / "rows.h5").stderr == ""


@needs_posix
@pytest.mark.parametrize("save", ["save", "save_hdf5", "save_placement"])
def test_a_pipe_is_not_replaced(tmp_path, save):
    if save == "save_hdf5":
        pytest.importorskip("h5py")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    with pytest.raises(caffe.CaffeError, match="not an ordinary file"):
        getattr(small_net(), save)(tmp_path / "link")
    assert (tmp_path / "pipe").is_fifo()


@needs_posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_a_file_is_never_more_public_than_it_was(tmp_path, mode):
    path = tmp_path / "private"
    path.write_text("old")
    path.chmod(mode)
    with atomic_path(path) as scratch:
        assert stat.S_IMODE(scratch.stat().st_mode) & ~mode == 0
        scratch.write_text("new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    (tmp_path / "kept").write_text("old")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write anything
    with pytest.raises(caffe.CaffeError, match="read-only"):
        small_net().save(tmp_path / "kept")
    assert (tmp_path / "kept").read_text() == "old"
