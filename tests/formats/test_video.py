import struct
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from video_support import Pipe, frame_of, frames_of, write_video

from caffe_lite import CaffeError
from caffe_lite.formats.images import ImageError
from caffe_lite.formats.video import holds_video, read_video
from caffe_lite.formats.video_writing import writing_video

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


def times_of(path):
    return [moment.seconds for _, moment in read_video(path)]


@pytest.mark.parametrize("name", ["a.avi", "a.asf"])
def test_b_frames_in_a_container_without_times_of_presentation(tmp_path, name):
    write_video(tmp_path / name, FRAMES, "libx264", settings={"options": {"bf": "3", "b_strategy": "0"}})
    assert times_of(tmp_path / name) == pytest.approx(np.arange(30) / 10)


def test_times_that_were_copied_from_an_avi_never_go_back(tmp_path):
    write_video(tmp_path / "a.avi", FRAMES, "libx264", settings={"options": {"bf": "3", "b_strategy": "0"}})
    with av.open(str(tmp_path / "a.avi")) as source, av.open(str(tmp_path / "a.mkv"), "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                copy.mux(packet)
    times = times_of(tmp_path / "a.mkv")
    assert (np.diff(times) > 0).all()
    assert times == pytest.approx(np.arange(30) / 10, abs=0.31)


@pytest.mark.parametrize("second_start", ["0", "5000"])
def test_joined_transport_streams_go_on_where_the_first_ends(tmp_path, second_start):
    write_video(tmp_path / "1.ts", FRAMES, "libx264")
    write_video(tmp_path / "2.ts", FRAMES, "libx264", output_ts_offset=second_start)
    (tmp_path / "a.ts").write_bytes((tmp_path / "1.ts").read_bytes() + (tmp_path / "2.ts").read_bytes())
    assert times_of(tmp_path / "a.ts") == pytest.approx(np.arange(60) / 10)


@pytest.mark.parametrize("suffix", ["avi", "mp4", "webm"])
@pytest.mark.parametrize("rate", [Fraction(120_000, 1001), Fraction(240_000, 1001), Fraction(1, 2)], ids=str)
def test_any_rate_is_written(tmp_path, suffix, rate):
    with writing_video(tmp_path / f"a.{suffix}", (48, 64), rate) as add_frame:
        for number, pixels in enumerate(FRAMES):
            add_frame(pixels, float(number / rate))
    assert times_of(tmp_path / f"a.{suffix}") == pytest.approx(np.arange(30) / float(rate), abs=0.001)


SHOWN = {  # by the display matrix's a, b, c and d
    (0, 1, -1, 0): lambda stored: np.rot90(stored, -1),
    (0, -1, 1, 0): np.rot90,
    (-1, 0, 0, -1): lambda stored: np.rot90(stored, 2),
    (-1, 0, 0, 1): np.fliplr,
    (1, 0, 0, -1): np.flipud,
    (0, 1, 1, 0): lambda stored: stored.swapaxes(0, 1),
    (0, -1, -1, 0): lambda stored: np.rot90(stored, 2).swapaxes(0, 1),
}


@pytest.mark.parametrize("matrix", SHOWN, ids=str)
def test_a_video_is_turned_and_mirrored_as_a_player_does(tmp_path, matrix):
    stored = frame_of(0)
    stored[:16, :32] = 255
    write_video(tmp_path / "a.mp4", [stored] * 2, settings={"sample_aspect_ratio": Fraction(4, 3)})
    content, one = (tmp_path / "a.mp4").read_bytes(), 1 << 16
    before, _, after = content.rpartition(struct.pack(">5i", one, 0, 0, 0, one))  # in the track's header
    a, b, c, d = (one * entry for entry in matrix)
    (tmp_path / "a.mp4").write_bytes(before + struct.pack(">5i", a, b, 0, c, d) + after)
    _, (pixels, moment) = read_video(tmp_path / "a.mp4")
    assert_alike(pixels, SHOWN[matrix](stored))
    assert moment.pixel_aspect == (Fraction(3, 4) if b else Fraction(4, 3))


@pytest.mark.parametrize("suffix", ["mp4", "webm"])
@pytest.mark.parametrize("aspect, shape", [(Fraction(3, 2), (48, 96, 3)), (Fraction(3, 4), (64, 64, 3))])
def test_pixels_that_are_not_square_keep_their_shape(tmp_path, suffix, aspect, shape):
    with writing_video(tmp_path / f"a.{suffix}", (48, 64), Fraction(10), aspect) as add_frame:
        add_frame(FRAMES[0], 0)
    [(_, pixels)] = frames_of(tmp_path / f"a.{suffix}")
    assert_alike(pixels, np.full(shape, 20))


@pytest.mark.parametrize("kind", ["avi", "matroska"])
def test_a_video_that_was_written_to_a_pipe_is_whole(tmp_path, kind):
    with open(tmp_path / "a", "wb") as file:
        write_video(Pipe(file), FRAMES, kind=kind)
    assert [moment.frames for _, moment in read_video(tmp_path / "a")] == [None] * 30


@pytest.mark.parametrize("codec, samples", [("aac", 8000), ("aac", 44100), ("mp3", 22050), ("libopus", 48000)])
def test_a_fast_video_with_sound_is_whole(tmp_path, codec, samples):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        video, sound = container.add_stream("mpeg4", 240), container.add_stream(codec, samples, layout="mono")
        video.codec_context.height, video.codec_context.width = 48, 64
        silence = av.AudioFrame.from_ndarray(np.zeros((1, samples // 4), np.float32), "fltp", "mono")
        silence.sample_rate, silence.pts = samples, 0
        for pixels in FRAMES:
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux([*video.encode(), *sound.encode(silence), *sound.encode()])
    assert len(times_of(tmp_path / "a.mkv")) == 30


def test_a_length_that_is_only_estimated_is_no_promise(tmp_path):
    """FFmpeg takes this file's size for minutes of its sound."""
    with open(tmp_path / "a.mkv", "wb") as file, av.open(Pipe(file), "w", "matroska") as container:
        video, sound = container.add_stream("rawvideo", 25), container.add_stream("mp2", 32000, bit_rate=32000)
        video.codec_context.height, video.codec_context.width = 480, 640
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), "s16", "mono")
        silence.sample_rate, silence.pts = 32000, 0
        container.mux([*sound.encode(silence), *sound.encode()])
        for pixels in FRAMES:
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
    assert len(times_of(tmp_path / "a.mkv")) == 30


def test_a_title_in_a_code_page_is_no_obstacle(tmp_path):
    write_video(tmp_path / "a.avi", FRAMES)
    (tmp_path / "a.avi").write_bytes((tmp_path / "a.avi").read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert len(times_of(tmp_path / "a.avi")) == 30


@pytest.mark.parametrize("kind, codec", [("vob", "mpeg2video"), ("nut", "mpeg4"), ("ivf", "libvpx"), ("h264", "h264")])
def test_a_video_is_known_by_its_content(tmp_path, kind, codec):
    write_video(tmp_path / "a.dat", FRAMES, codec, 25, kind)
    assert holds_video(tmp_path / "a.dat")
    assert times_of(tmp_path / "a.dat") == pytest.approx(np.arange(30) / 25)


def test_what_ffmpeg_would_play_is_not_always_a_video(tmp_path, rng, capfd):
    from PIL import Image

    pictures = [Image.fromarray(pixels) for pixels in FRAMES]
    pictures[0].save(tmp_path / "photo", "JPEG")
    pictures[0].save(tmp_path / "animation", "GIF", save_all=True, append_images=pictures[1:])
    (tmp_path / "notes.txt").write_text("a line\n" * 5000)
    (tmp_path / "values.bin").write_bytes(rng.bytes(400_000))
    (tmp_path / "empty").touch()
    assert not any(map(holds_video, tmp_path.iterdir()))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name, options", [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})])
def test_a_cut_video_gives_its_frames_and_then_says_so(tmp_path, rng, name, options):
    write_video(tmp_path / name, list(rng.integers(256, size=(30, 48, 64, 3), dtype=np.uint8)), **options)
    content, found = (tmp_path / name).read_bytes(), []
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(ImageError, match="cut short"):
        found.extend(read_video(tmp_path / name))
    assert 10 < len(found) < 20


PLAYLISTS = [b"ffconcat version 1.0\nfile other.ts\n", b"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nother.ts\n"]


@pytest.mark.parametrize("name", ["a.avi", "a.m3u8"])
@pytest.mark.parametrize("content", [b"", b"text", *PLAYLISTS])
def test_what_is_no_video_is_refused_and_no_playlist_is_followed(tmp_path, name, content):
    write_video(tmp_path / "other.ts", FRAMES, "libx264")
    (tmp_path / name).write_bytes(content + b"#EXT-X-ENDLIST\n" * content.startswith(b"#"))
    with pytest.raises(ImageError, match=f"{name}: not a video"):
        list(read_video(tmp_path / name))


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
