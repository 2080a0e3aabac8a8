import random
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from signdata.errors import UsageError
from signdata.schema import Clip, Extent
from signdata.video import (
    Crop,
    Ended,
    Shown,
    VideoError,
    probe,
    read_frames,
    recording_at,
    scan_clip,
    scan_clips,
)
from tests.video.numbered import (
    clip_of,
    indices,
    picture,
    shown,
    write_folder,
    write_video,
)

FORMATS = [
    ("mp4", "libx264"),
    ("mov", "libx264"),
    ("mkv", "libx264"),
    ("ts", "libx264"),
    ("flv", "libx264"),
    ("avi", "libx264"),
    ("avi", "mpeg4"),
    ("webm", "libvpx"),
    ("mpg", "mpeg2video"),
]


@pytest.mark.parametrize(("suffix", "codec"), FORMATS)
@pytest.mark.parametrize("fps", [Fraction(24000, 1001), 30])
def test_spans_include_their_start_and_exclude_their_end(tmp_path, suffix, codec, fps):
    recording = recording_at(write_video(tmp_path / f"a.{suffix}", 70, fps, codec=codec))
    assert (recording.info.frames, recording.info.width, recording.info.height) == (70, 96, 64)
    assert recording.info.fps == pytest.approx(float(fps))
    assert indices(read_frames(Clip(recording=recording))) == list(range(70))
    chance = random.Random(0)
    for first, last in [(0, 1), (9, 10), (10, 11), (69, 70)] + [
        sorted(chance.sample(range(70), 2)) for _ in range(6)
    ]:
        exact = Clip(recording=recording, start=first / fps, end=last / fps)
        assert indices(read_frames(exact)) == list(range(first, last))
        late = Clip(recording=recording, start=(first + 0.1) / fps, end=(last + 0.1) / fps)
        assert indices(read_frames(late)) == list(range(first + 1, min(last + 1, 70)))


def test_open_groups_of_pictures_are_cut_exactly(tmp_path):
    options = {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}
    path = write_video(tmp_path / "a.mp4", 40, options=options)
    for first in range(5, 25):
        assert shown(path, first / 25, (first + 3) / 25) == [first, first + 1, first + 2]


def test_time_starts_at_the_first_frame(tmp_path):
    path = write_video(tmp_path / "a.mp4", times=[500 + 40 * n for n in range(30)])
    assert shown(path, 0, 0.12) == [0, 1, 2]
    assert shown(path, 0.8, 0.88) == [20, 21]


def test_frames_that_an_edit_list_hides_are_not_shown(tmp_path):
    path = write_video(tmp_path / "a.mp4", times=[40 * (n - 4) for n in range(30)])
    assert shown(path) == list(range(4, 30))
    assert recording_at(path).info.frames == 26
    assert shown(path, 0.04, 0.12) == [5, 6]


def test_spans_at_the_edges(tmp_path):
    path = write_video(tmp_path / "a.mp4", 25)
    assert shown(path, 0.9, 5.0) == [23, 24]
    assert read_frames(clip_of(path, 0.41, 0.43)).shape == (0, 64, 96, 3)
    with pytest.raises(VideoError, match=r"ends at 1\.00 s, before a span that starts at 3\.00"):
        shown(path, 3.0, 4.0)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_variable_rate_goes_by_time(tmp_path, suffix):
    times = [0, 20, 40, 60, 200, 400, 420, 440, 900, 1000, 1020, 1040, 1500, 1540]
    path = write_video(tmp_path / f"a.{suffix}", times=times)
    assert shown(path) == list(range(14))
    assert recording_at(path).info.frames == 14
    assert shown(path, 0.2, 1.0) == [4, 5, 6, 7, 8]
    assert shown(path, 0, 1.2, fps=10) == [0, 3, 4, 4, 5, 7, 7, 7, 7, 8, 9, 11]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_new_rate_takes_the_frame_on_screen(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", 60, 60)
    assert shown(path, fps=25) == [n * 60 // 25 for n in range(25)]
    assert shown(path, 0.5, 0.55, fps=120) == [30, 30, 31, 31, 32, 32]
    for first in range(4):
        assert shown(path, (first + 0.5) / 60, 0.5, fps=60) == list(range(first + 1, 30))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_phone_video_comes_out_upright(tmp_path, turns, mirrored):
    def stored(index):
        return np.rot90(picture(index)[:, :: -1 if mirrored else 1], -turns)

    path = write_video(
        tmp_path / "a.mov",
        5,
        draw=stored,
        prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    clip = clip_of(path)
    assert (clip.recording.info.width, clip.recording.info.height) == (96, 64)
    assert indices(read_frames(clip)) == [0, 1, 2, 3, 4]
    small = read_frames(clip, size=(48, 20))
    assert small.shape == (5, 20, 48, 3)
    assert indices(small) == [0, 1, 2, 3, 4]
    assert np.allclose(read_frames(clip, crop=(4, 40, 30, 20)), (200, 40, 40), atol=6)


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(
    ("tag", "red", "blue"), [(1, 0.2126, 0.0722), (6, 0.299, 0.114), (2, 0.299, 0.114)]
)
def test_colours_follow_the_matrix_and_range(tmp_path, tag, red, blue, full_range):
    r, g, b = colour = (40, 200, 90)
    y = red * r + (1 - red - blue) * g + blue * b
    u, v = (b - y) / (2 - 2 * blue), (r - y) / (2 - 2 * red)
    if not full_range:
        y, u, v = 16 + y * 219 / 255, u * 224 / 255, v * 224 / 255
    planes = np.repeat(np.round([y, 128 + u, 128 + v]), [64 * 64, 32 * 32, 32 * 32])
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "0"}, width=64, height=64)
        stream.codec_context.colorspace = tag
        stream.codec_context.color_range = 2 if full_range else 1
        frame = av.VideoFrame.from_ndarray(planes.astype(np.uint8).reshape(96, 64), "yuv420p")
        container.mux([*stream.encode(frame), *stream.encode(None)])
    clip = clip_of(tmp_path / "a.mp4")
    assert np.allclose(read_frames(clip), colour, atol=2)
    assert np.allclose(read_frames(clip, size=(24, 24)), colour, atol=1)


@pytest.mark.parametrize("name", ["-f1_kd.mp4", "pipe:0.mp4", "100%d 날씨.MP4"])
def test_names_are_only_names(tmp_path, monkeypatch, name):
    shutil.move(write_video(tmp_path / "a.mp4", 3), tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert shown(Path(name)) == [0, 1, 2]


@pytest.mark.parametrize("factor", [0.3, 4])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_a_header_that_lies_about_length_changes_nothing(tmp_path, suffix, factor):
    path = write_video(tmp_path / f"a.{suffix}", 50)
    data = bytearray(path.read_bytes())
    fields = {
        "mp4": [(b"mvhd", 20, ">I"), (b"tkhd", 24, ">I"), (b"mdhd", 20, ">I")],
        "mkv": [(b"\x44\x89\x88", 3, ">d")],
        "avi": [(b"avih", 24, "<I"), (b"strh", 40, "<I")],
    }
    for marker, distance, layout in fields[suffix]:
        at = data.index(marker) + distance
        (true,) = struct.unpack_from(layout, data, at)
        assert true > 0
        struct.pack_into(layout, data, at, type(true)(true * factor))
    path.write_bytes(data)
    info = recording_at(path).info
    assert (info.frames, info.fps, info.duration) == (50, 25, 2)
    assert shown(path) == list(range(50))
    assert shown(path, 1.8, 1.9) == [45, 46, 47]


def test_a_video_inside_a_shard(tmp_path):
    data = write_video(tmp_path / "a.mp4", 30).read_bytes()
    (tmp_path / "shard").write_bytes(b"x" * 77 + data + b"y" * 99)
    extent = Extent(path=tmp_path / "shard", offset=77, size=len(data))
    recording = replace(recording_at(tmp_path / "a.mp4"), extents=(extent,))
    assert probe(extent) == probe(data) == recording.info
    assert indices(read_frames(Clip(recording=recording, start=1.0, end=1.1))) == [25, 26, 27]


@pytest.mark.parametrize("name", ["images{:04}.png", "{}.JPG"])
def test_a_folder_of_frames_is_read_in_numeric_order(tmp_path, name):
    folder = write_folder(tmp_path / "a", 12, name)
    (folder / "._1.png").write_bytes(b"junk")
    (folder / "stray.lprof").write_bytes(b"junk")
    assert shown(folder) == list(range(12))
    assert indices(read_frames(clip_of(folder, 0.2, 0.4, fps=25), fps=12.5)) == [5, 7, 9]
    with pytest.raises(VideoError, match="no known rate"):
        shown(folder, fps=10)


def test_frames_inside_a_shard_are_exact(tmp_path):
    folder = write_folder(tmp_path / "a", 4)
    extents = []
    with (tmp_path / "shard").open("wb") as shard:
        for image in sorted(folder.iterdir()):
            extents.append(
                Extent(tmp_path / "shard", shard.tell(), shard.write(image.read_bytes()))
            )
    recording = replace(recording_at(folder), extents=tuple(extents))
    assert np.array_equal(read_frames(Clip(recording=recording)), [picture(n) for n in range(4)])


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_one_pass_serves_unordered_and_overlapping_spans(tmp_path, suffix):
    recording = recording_at(write_video(tmp_path / f"a.{suffix}", 400))
    spans = [(380, 390), (5, 30), (20, 25), (200, 210), (5, 30), (29, 41)]
    clips = [Clip(recording=recording, start=a / 25, end=b / 25) for a, b in spans]
    events = list(scan_clips(clips))
    frames = [event for event in events if isinstance(event, Shown)]
    numbers = indices(np.stack([frame.pixels for frame in frames]))
    assert numbers == [*range(5, 41), *range(200, 210), *range(380, 390)]
    for clip, span in enumerate(spans):
        mine = [n for n, frame in zip(numbers, frames, strict=True) if clip in frame.clips]
        assert mine == list(range(*span))
        assert [e for e in events if isinstance(e, Ended)].count(Ended(clip)) == 1


def test_bad_options_are_named(tmp_path):
    path = write_video(tmp_path / "a.mp4", 2)
    with pytest.raises(VideoError, match=r"does not fit .* 96x64"):
        shown(path, crop=(90, 0, 10, 10))
    with pytest.raises(UsageError, match="frame rate"):
        shown(path, fps=0)
    for text in ["1,2,3", "a,b,c,d", "0,0,0,5", "-1,0,5,5"]:
        with pytest.raises(UsageError):
            Crop.parse(text)


def test_real_clips_have_the_frames_that_they_state(real_data):
    paths = [*real_data.glob("how2sign/**/raw_videos/*_1[12]-*.mp4"), *real_data.glob("videos/*")]
    assert len(paths) == 5
    for path in paths:
        clip = clip_of(path)
        with av.open(str(path)) as container:
            stated = container.streams.video[0].frames
        assert len(read_frames(clip, size=(16, 16))) == clip.recording.info.frames == stated


def test_a_tag_that_is_not_utf_8_does_no_harm(tmp_path):
    path = tmp_path / "tagged.mp4"
    write_video(path, frames=5)
    tagged = path.read_bytes().replace(b"VideoHandler", "동영상처리기".encode("cp949"))
    assert tagged != path.read_bytes()
    path.write_bytes(tagged)
    assert len(read_frames(Clip(recording_at(path)))) == 5


def test_scanned_frames_keep_their_pixels_and_serve_threads(tmp_path):
    def odd_sized(stream):
        stream.codec_context.pix_fmt = "yuv444p"

    path = write_video(tmp_path / "a.mp4", draw=lambda n: picture(n, 641, 361), prepare=odd_sized)
    frames = list(scan_clip(clip_of(path)))
    with ThreadPoolExecutor(4) as pool:
        assert indices(np.stack([*pool.map(lambda shown: shown.pixels, frames)])) == [*range(30)]
    frames[0].pixels[:] = 0
    assert not frames[0].pixels.any()


def test_a_clip_too_large_for_memory_is_refused(tmp_path, monkeypatch):
    recording = recording_at(write_video(tmp_path / "a.mp4"))
    monkeypatch.setattr("signdata.video.reading.MAX_SAMPLE_FRAMES", 10**14)
    with pytest.raises(VideoError, match="GB as RGB frames"):
        read_frames(Clip(replace(recording, info=replace(recording.info, duration=1e11))))


@pytest.mark.parametrize("stated", [1, 30, 90])
def test_all_frames_are_read_whatever_count_was_expected(tmp_path, stated):
    recording = recording_at(write_video(tmp_path / "a.mp4", 30))
    info = replace(recording.info, frames=stated, duration=None)
    assert indices(read_frames(Clip(replace(recording, info=info)))) == list(range(30))
