"""What a save leaves in its folder."""

import os

from support import run_python, small_net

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
