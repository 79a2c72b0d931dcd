import struct
import sys
from fractions import Fraction

import numpy as np
import pytest
from video_support import frame_of, frames_of, write_video

from caffe_lite import CaffeError
from caffe_lite.formats.images import ImageError
from caffe_lite.formats.video import read_video, writing_video

FRAMES = [frame_of(number) for number in range(30)]


def assert_alike(found, expected):
    assert found.shape == expected.shape and np.abs(found.astype(int) - expected).mean() < 4


@pytest.mark.parametrize(
    "name, codec",
    [("a.mp4", "libx264"), ("a b:c.mkv", "libx264"), ("a.avi", "mpeg4"), ("a.webm", "libvpx"), ("a.ts", "libx264")],
)
def test_every_frame_comes_in_order_with_its_time(tmp_path, name, codec):
    path = tmp_path / (name.replace(":", "") if sys.platform == "win32" else name)
    write_video(path, FRAMES, codec)
    for number, ((pixels, moment), expected) in enumerate(zip(read_video(path), FRAMES, strict=True)):
        assert_alike(pixels, expected)
        assert moment[:3] == (number, pytest.approx(number / 10), 10)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "avi", "webm"])
@pytest.mark.parametrize("size", [(48, 64), (47, 33)])
def test_what_is_written_plays_in_its_colours(tmp_path, suffix, size):
    colours = [(200, 30, 30), (30, 200, 30), (30, 30, 200)]
    with writing_video(tmp_path / f"a.{suffix}", size, Fraction(30000, 1001)) as add_frame:
        for number, colour in enumerate(colours):
            add_frame(np.full((*size, 3), colour, np.uint8), number * 1.001 / 30)
    for number, ((time, pixels), colour) in enumerate(zip(frames_of(tmp_path / f"a.{suffix}"), colours, strict=True)):
        assert_alike(pixels, np.full((48, size[1] + size[1] % 2, 3), colour))
        assert time == pytest.approx(number / 30, abs=0.002)


def test_uneven_times_are_kept(tmp_path):
    times = [0, 0.1, 0.15, 1.0]
    with writing_video(tmp_path / "a.mp4", (48, 64), Fraction(10)) as add_frame:
        for pixels, time in zip(FRAMES, times):
            add_frame(pixels, time)
    assert [moment.seconds for _, moment in read_video(tmp_path / "a.mp4")] == pytest.approx(times)


def test_a_video_from_a_phone_is_turned_upright(tmp_path):
    stored = frame_of(0)
    stored[:16] = 255
    write_video(tmp_path / "a.mp4", [stored])
    content, one = (tmp_path / "a.mp4").read_bytes(), 1 << 16
    before, _, after = content.rpartition(struct.pack(">5i", one, 0, 0, 0, one))  # in the track's header
    (tmp_path / "a.mp4").write_bytes(before + struct.pack(">5i", 0, one, 0, -one, 0) + after)
    [(pixels, _)] = read_video(tmp_path / "a.mp4")
    assert_alike(pixels, np.rot90(stored, -1))


@pytest.mark.parametrize("name, options", [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})])
def test_a_cut_video_gives_its_frames_and_then_says_so(tmp_path, rng, name, options):
    write_video(tmp_path / name, list(rng.integers(256, size=(30, 48, 64, 3), dtype=np.uint8)), **options)
    content, found = (tmp_path / name).read_bytes(), []
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(ImageError, match="cut short"):
        found.extend(read_video(tmp_path / name))
    assert 10 < len(found) < 20


@pytest.mark.parametrize("content", [b"", b"text", b"ffconcat version 1.0\nfile other.avi\n"])
def test_what_is_no_video_is_refused_and_no_playlist_is_followed(tmp_path, content):
    write_video(tmp_path / "other.avi", FRAMES)
    (tmp_path / "a.avi").write_bytes(content)
    with pytest.raises(ImageError, match="a.avi: not a video"):
        list(read_video(tmp_path / "a.avi"))


def test_an_error_leaves_the_old_file(tmp_path):
    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt), writing_video(tmp_path / "a.mp4", (48, 64), Fraction(10)) as add_frame:
        add_frame(FRAMES[0], 0)
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_without_pyav_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(CaffeError, match="pip install av"):
        list(read_video("a.mp4"))
