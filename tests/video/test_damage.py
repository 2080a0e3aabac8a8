import random
from dataclasses import replace

import av
import numpy as np
import pytest

from signdata.schema import Clip
from signdata.video import Ended, VideoError, probe, read_frames, recording_at, scan_clips
from tests.video.numbered import clip_of, damage, indices, picture, write_folder, write_video


def as_format_1(path):
    """With no fingerprint, which would refuse a changed file before its damage is met."""
    return Clip(replace(recording_at(path), fingerprint=None))


def noisy(index):
    pixels = picture(index)
    pixels[40:] = np.random.default_rng(index).integers(0, 255, pixels[40:].shape)
    return pixels


@pytest.mark.parametrize(
    ("suffix", "muxing"),
    [
        ("mp4", {}),
        ("mp4", {"movflags": "faststart"}),
        ("mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("mkv", {}),
        ("mkv", {"live": "1"}),
        ("avi", {}),
        ("ts", {}),
    ],
)
def test_a_truncated_file_never_passes_as_whole(tmp_path, suffix, muxing):
    path = write_video(tmp_path / f"a.{suffix}", 40, muxing=muxing, draw=noisy)
    clip = as_format_1(path)
    assert indices(read_frames(clip)) == list(range(40))
    data = path.read_bytes()
    for size in [0, 5, 100, len(data) // 3 | 1, len(data) // 2 | 1, len(data) - 1001]:
        path.write_bytes(data[:size])
        with pytest.raises(VideoError, match=r"empty|truncated|not a readable video"):
            probe(data[:size])
        with pytest.raises(VideoError, match=path.name):
            read_frames(clip)


def test_a_video_that_has_shrunk_since_conversion_is_refused(tmp_path):
    path = write_video(tmp_path / "a.mp4", 40)
    clip = as_format_1(path)
    write_video(path, 20)
    with pytest.raises(VideoError, match="when it was converted"):
        read_frames(clip)


def test_damage_costs_only_the_spans_that_it_touches(tmp_path):
    path = write_video(tmp_path / "a.mp4", 100, draw=noisy)
    damage(path, 44)
    recording = recording_at(path)
    with pytest.raises(VideoError, match=r"damaged near 1\.\d\d s"):
        read_frames(Clip(recording=recording))
    spans = [(0, 30), (35, 55), (46, 48), (60, 90)]
    clips = [Clip(recording=recording, start=a / 25, end=b / 25) for a, b in spans]
    ends = {e.clip: e.error is None for e in scan_clips(clips) if isinstance(e, Ended)}
    assert ends == {0: True, 1: False, 2: False, 3: True}


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_hole_of_zeros_never_shortens_a_read_in_silence(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", 60, draw=noisy)
    data = path.read_bytes()
    for start in random.Random(0).sample(range(5000, len(data) - 12000), 10):
        path.write_bytes(data[:start] + bytes(8192) + data[start + 8192 :])
        with pytest.raises(VideoError):
            read_frames(clip_of(path))


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_mutated_files_give_frames_or_a_video_error(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", 12)
    data, chance = path.read_bytes(), random.Random(1)
    refused = 0
    for _ in range(120):
        mutated = bytearray(data)
        for _ in range(4):
            mutated[chance.randrange(len(data))] = chance.randrange(256)
        path.write_bytes(mutated)
        try:
            assert read_frames(clip_of(path)).shape[3] == 3
        except VideoError:
            refused += 1
    assert refused


def test_a_broken_chain_of_matroska_blocks_is_found(tmp_path):
    data = bytearray(write_video(tmp_path / "a.mkv", 40).read_bytes())
    with av.open(str(tmp_path / "a.mkv")) as container:
        block = [packet.pos for packet in container.demux(video=0)][15]
    data[block - 3 : block] = bytes(3)
    with pytest.raises(VideoError, match="damaged at byte"):
        probe(bytes(data))


def test_a_playlist_named_like_a_video_is_not_followed(tmp_path):
    write_video(tmp_path / "other.mp4", 2)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(VideoError, match="not a readable video"):
        recording_at(tmp_path / "a.mp4")


def test_missing_and_damaged_frames_are_named(tmp_path):
    folder = write_folder(tmp_path / "a", 5)
    clip = as_format_1(folder)
    image = folder / "images0003.png"
    image.write_bytes(image.read_bytes()[:-40])
    with pytest.raises(VideoError, match=r"images0003\.png is damaged"):
        read_frames(clip)
    image.unlink()
    with pytest.raises(VideoError, match="has 4 frames, and had 5"):
        read_frames(clip)
    folder.rename(tmp_path / "b")
    with pytest.raises(VideoError, match="signdata relink"):
        read_frames(clip)


def test_limits_are_refused_before_decoding(tmp_path):
    wide = write_video(tmp_path / "a.mp4", 1, draw=lambda index: picture(index, 8200, 16))
    with pytest.raises(VideoError, match="8200x16; the limit"):
        recording_at(wide)
    slow = write_video(tmp_path / "b.mp4", 200, 1)
    with pytest.raises(VideoError, match="200,000 frames; the limit"):
        read_frames(clip_of(slow), fps=1000)


def test_damage_in_an_avi_is_met_once_for_all_later_spans(tmp_path):
    path = write_video(tmp_path / "a.avi", 100, draw=noisy)
    recording = as_format_1(path).recording
    damage(path, 44)
    clips = [Clip(recording, start / 25, (start + 10) / 25) for start in range(0, 100, 10)]
    errors = [event.error for event in scan_clips(clips) if isinstance(event, Ended)]
    assert errors[:3] == [None] * 3
    assert errors[5] is not None
    assert all(error is errors[5] for error in errors[5:])
