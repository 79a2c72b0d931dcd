"""Folders and videos through classify, detect, segment and enhance."""

import json
import os
import select
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import needs_posix
from video_support import frame_of, frames_of, write_video

import caffe_lite as caffe
from caffe_lite import demo
from caffe_lite.tools.classification import Classifying
from caffe_lite.tools.streaming.files import list_files
from caffe_lite.tools.streaming.job import run_over

DIGITS = [7 * number % 10 for number in range(40)]


def json_lines(result):
    return list(map(json.loads, result.stdout.splitlines()))


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


@pytest.fixture
def photos(cli):
    Path("photos/more/.hidden").mkdir(parents=True)
    for name in "a.png", "a.bmp", "more/b.JPG", "more/.hidden/c.png":
        Image.new("RGB", (30, 20), "red").save(f"photos/{name}")
    Path("photos/cut.png").write_bytes(demo.IMAGES[0].read_bytes()[:60])
    Path("photos/notes.txt").write_text("no image")
    return "photos"


@pytest.fixture
def many_digits(cli):
    Path("digits").mkdir()
    for number, digit in enumerate(DIGITS):
        shutil.copy(demo.IMAGES[digit], f"digits/{number:02}.png")
    return "digits"


@pytest.mark.parametrize("threads", [1, 2, 8], ids=["alone", "side by side", "beside decoding"])
def test_results_come_in_order_and_a_broken_file_costs_one(cli, digits, many_digits, threads):
    Path("digits/20.png").write_bytes(b"\x89PNG")
    arguments = "classify", *digits, many_digits, "absent.png", "--scale", "1/255", "--threads", threads
    result = cli(*arguments, "--jsonl", status=1)
    assert [line["classes"][0]["number"] for line in json_lines(result)] == DIGITS[:20] + DIGITS[21:]
    assert "20.png: not an image" in result.stderr and "absent.png: no such image file" in result.stderr
    assert "2 of 41 files failed" in result.stderr
    assert cli.json(*arguments, status=1) == json_lines(result)
    assert cli(*arguments, status=1).stdout.count(".png") == 39


def test_a_reader_that_stops_leaves_the_threads_as_they_were(digits, many_digits):
    caffe.set_num_threads(2)
    results = run_over(Classifying(caffe.Net(*digits, caffe.TEST), None), list_files([many_digits]))
    next(results)
    results.close()
    assert caffe.get_num_threads() == 2


def test_decoding_stays_a_bounded_way_ahead(digits, many_digits):
    caffe.set_num_threads(2)
    task, begun = Classifying(caffe.Net(*digits, caffe.TEST), None), []
    task.read = lambda source, read=task.read: begun.append(source) or read(source)
    for done, _ in enumerate(run_over(task, list_files([many_digits])), 1):
        time.sleep(0.002)
        assert len(begun) <= done + 4


@pytest.mark.parametrize("command", ["detect", "segment", "enhance"])
def test_a_folders_pictures_keep_its_shape(cli, photos, request, command):
    files = request.getfixturevalue("detector" if command == "detect" else "mirror")
    names = ["a.bmp.png", "a.png.png", "more/b.png"]
    label_maps = [name[:-3] + "labels.png" for name in names if command == "segment"]
    for _ in range(2):  # the second run must not take the first one's pictures for images
        lines = json_lines(cli(command, *files, photos, "-o", "photos/out", "--jsonl", status=1))
        assert [Path(line["picture"]) for line in lines] == [Path("photos/out", name) for name in names]
        assert files_in("photos/out") == sorted(names + label_maps)
    assert Image.open("photos/out/more/b.png").size == (30, 20)


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("photos -o photos", "mixed with the images"),
        ("photos -o one.png", "must be a folder"),
        ("photos/a.png -o photos/a.png", "overwrite"),
        ("photos/a.png photos/more/../a.png -o out", "the same name"),
        ("photos/a.png photos/a.labels.png -o out", "a.labels.png"),
        ("photos --json --jsonl", "not both"),
    ],
)
def test_pictures_never_overwrite_images_or_each_other(cli, mirror, photos, arguments, words):
    before = files_in(".")
    assert words in cli.error("segment", *mirror, *arguments.split(), status=2)
    assert files_in(".") == before


def test_a_file_in_the_way_of_the_pictures_is_named(cli, mirror, photos):
    assert "cannot write" in cli.error("segment", *mirror, "photos/a.png", "-o", "photos/notes.txt/a.png")


def test_a_folders_videos_are_known_by_content_and_unread_photos_are_mentioned(cli, mirror):
    Path("card").mkdir()
    write_video("card/MOV001.MOD", [frame_of(0)] * 3, "mpeg2video", 25, "vob")
    write_video("card/IMG_1.HEIC", [frame_of(0)] * 3, kind="mp4")  # FFmpeg would play such a photo's tiles
    Path("card/notes.txt").write_text("no video\n" * 1000)
    result = cli("enhance", *mirror, "card", "-o", "out")
    assert files_in("out") == ["MOV001.mp4"] and len(frames_of("out/MOV001.mp4")) == 3
    assert "passed over (1 .heic)" in result.stderr


def test_an_empty_folder_is_named(cli, mirror):
    Path("empty").mkdir()
    assert "no images or videos in empty" in cli.error("segment", *mirror, "empty")


@needs_posix
def test_a_pipe_or_a_circle_of_links_in_a_folder_does_not_hang(cli, mirror, photos):
    os.mkfifo("photos/pipe.png")
    os.symlink("..", "photos/more/up")
    result = cli("segment", *mirror, photos, "--jsonl", status=1)
    assert len(json_lines(result)) == 3 and "pipe.png: not a regular file" in result.stderr


@pytest.fixture
def video(cli):
    write_video("in.avi", [frame_of(number) for number in range(12)])
    return "in.avi"


@pytest.mark.parametrize("threads", [1, 2])
def test_a_video_through_a_net_comes_out_frame_for_frame(cli, mirror, video, threads):
    lines = json_lines(cli("enhance", *mirror, video, "-o", "out.mp4", "--jsonl", "--threads", threads))
    assert [(line["frame"], line["seconds"]) for line in lines] == [(number, number / 10) for number in range(12)]
    for (seconds, found), (when, given) in zip(frames_of("out.mp4"), frames_of(video), strict=True):
        assert seconds == pytest.approx(when) and np.abs(found.astype(int) - given).max() <= 3


def test_detect_draws_on_each_frame(cli, detector, video):
    lines = json_lines(cli("detect", *detector, video, "-o", "out.mkv", "--jsonl"))
    assert [line["detections"][0]["box"] for line in lines] == [[16, 12, 48, 36]] * 12
    for _, pixels in frames_of("out.mkv"):
        colourfulness = np.ptp(pixels, axis=2)
        assert colourfulness[35, 32] > 60 and colourfulness[45, 4] < 20


def test_segment_saves_the_labels_of_each_frame(cli, mirror, video):
    write_video("longer.avi", [frame_of(number) for number in range(15)])
    cli("segment", *mirror, "longer.avi", "-o", "out.mp4")
    assert "in.avi[11]" in cli("segment", *mirror, video, "-o", "out.mp4").stdout
    assert files_in("out.labels") == [f"{number:06}.png" for number in range(12)]
    Image.new("L", (2, 2)).save("out.labels/000099.png")  # the user's own
    assert "would overwrite" in cli.error("segment", *mirror, video, "-o", "out.mp4", status=2)
    assert len(files_in("out.labels")) == 13


def test_a_cut_video_keeps_its_frames_and_the_next_file_is_done(cli, mirror, video, rng):
    write_video("cut.avi", list(rng.integers(256, size=(30, 48, 64, 3), dtype=np.uint8)))
    os.truncate("cut.avi", os.path.getsize("cut.avi") // 2)
    result = cli("enhance", *mirror, "cut.avi", video, demo.IMAGES[0], "-o", "out", "--jsonl", status=1)
    assert "cut.avi: the video is cut short" in result.stderr
    assert files_in("out") == ["cut.mp4", "digit_0.png", "in.mp4"]
    assert len(frames_of("out/cut.mp4")) + 12 + 1 == len(json_lines(result)) > 20


@pytest.mark.parametrize("target, words", [("out.png", "name of a video"), ("out.flv", "can be written as")])
def test_a_videos_picture_is_a_video(cli, mirror, video, target, words):
    assert words in cli.error("enhance", *mirror, video, "-o", target)


@needs_posix
def test_a_terminal_shows_a_bar_and_a_pipe_gets_only_results(detector, video):
    import pty

    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "caffe_lite", "detect", *detector, video, "--jsonl"]
    environment = os.environ | {"TERM": "xterm"}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=environment, timeout=600)
    shown = b""
    while select.select([screen], [], [], 0)[0]:  # one read gives only a part
        shown += os.read(screen, 1 << 16)
    assert len(json_lines(done)) == 12 and b"Frames" in shown
