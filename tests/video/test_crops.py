"""A clip's own crop box, and the shape of its pixels."""

from fractions import Fraction

import av
import numpy as np
import pytest

from signdata.schema import Clip
from signdata.video import (
    Ended,
    Shown,
    VideoError,
    compact,
    encode_clip,
    read_frames,
    recording_at,
    scan_clips,
    write_clips,
)
from tests.video.numbered import clip_of, picture, write_folder, write_video
from tests.video.test_writing import needs_ffmpeg

RED, BLUE = (200, 40, 40), (40, 60, 200)
LEFT, RIGHT = (4, 36, 40, 24), (52, 36, 40, 24)


@pytest.mark.parametrize("write", [write_video, write_folder])
def test_a_callers_box_is_measured_inside_the_clips(tmp_path, write):
    recording = recording_at(write(tmp_path / "a.mp4", 6))
    whole, clip = read_frames(Clip(recording)), Clip(recording, crop=(41, 7, 30, 50))
    assert np.array_equal(read_frames(clip), whole[:, 7:57, 41:71])
    assert np.array_equal(read_frames(clip, crop=(2, 3, 9, 40)), whole[:, 10:50, 43:52])
    with pytest.raises(VideoError, match="own crop box is 30x50"):
        read_frames(clip, crop=(25, 0, 10, 10))


def test_one_pass_gives_each_clip_its_own_box(tmp_path):
    recording = recording_at(write_video(tmp_path / "a.mp4", 10))
    clips = [Clip(recording, crop=box) for box in (LEFT, (90, 0, 10, 10), RIGHT, LEFT)]
    events = list(scan_clips(clips, size=(8, 8)))
    for number, colour in [(0, RED), (2, BLUE), (3, RED)]:
        frames = [e.pixels for e in events if isinstance(e, Shown) and number in e.clips]
        assert len(frames) == 10
        assert np.allclose(frames, colour, atol=6)
    ends = sorted((e.clip, e.error is None) for e in events if isinstance(e, Ended))
    assert ends == [(0, True), (1, False), (2, True), (3, True)]


@needs_ffmpeg
def test_written_clips_show_just_their_boxes(tmp_path):
    recording = recording_at(write_video(tmp_path / "a.mp4", 5))
    left, right, page = (tmp_path / f"{name}.mp4" for name in ("left", "right", "page"))
    clips = {left: Clip(recording, crop=LEFT), right: Clip(recording, crop=RIGHT)}
    assert dict(write_clips(clips)) == {left: None, right: None}
    page.write_bytes(encode_clip(clips[right]))
    for path, colour in [(left, RED), (right, BLUE), (page, BLUE)]:
        frames = read_frames(clip_of(path))
        assert frames.shape == (5, 24, 40, 3)
        assert np.allclose(frames, colour, atol=9)


@needs_ffmpeg
@pytest.mark.parametrize(("turns", "shape"), [(0, Fraction(64, 45)), (1, Fraction(45, 64))])
def test_written_video_keeps_the_shape_of_its_pixels(tmp_path, turns, shape):
    def widescreen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(64, 45)
        stream.set_display_rotation(90 * turns)

    path = write_video(
        tmp_path / "a.mp4", 2, draw=lambda n: picture(n, 720, 576), prepare=widescreen
    )
    clip = clip_of(path)
    (tmp_path / "page.mp4").write_bytes(encode_clip(clip))
    (tmp_path / "compact.mp4").write_bytes(compact(clip.recording))
    list(write_clips({tmp_path / "clip.mp4": clip}, fps=10, crop=(0, 0, 100, 100)))
    for name in ("page", "compact", "clip"):
        with av.open(str(tmp_path / f"{name}.mp4")) as container:
            assert container.streams.video[0].sample_aspect_ratio == shape
