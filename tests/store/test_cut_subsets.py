"""A subset holds nothing of the samples that were not selected."""

import random
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate

import numpy as np
import pytest

import signdata
from signdata.export.elan import export_elan
from signdata.jobs import Engine
from signdata.schema import Clip, StreamInfo
from signdata.store import finish_stream, finish_video, write_stream_shard, write_video_shard
from signdata.store.streams import StaleError
from signdata.store.subset import write_subset
from signdata.store.verifying import verify
from signdata.video import read_frames, recording_at, scan_clip
from tests.factories import make_dataset, make_sample
from tests.store.test_subsets import content, stored_files
from tests.video.numbered import clip_of, damage, indices, write_folder, write_video

LEFT, RIGHT = (0, 0, 47, 64), (49, 0, 47, 64)


def copied(folder, path, rows, fps=None):
    """A data set with a copy of `path`, and a sample for each signer, start, end and crop box."""
    samples = [
        make_sample(number, signer=row[0], text=f"said by {row[0]}", keypoints=None)
        for number, row in enumerate(rows)
    ]
    root = make_dataset(folder / "whole", samples)
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    shard, extents = write_video_shard(root, 0, [(file.name, file.read_bytes()) for file in files])
    recording = replace(recording_at(path, fps), extents=tuple(extents))
    clips = {
        sample.id: [Clip(recording, start, end, None, *crop)]
        for sample, (_, start, end, *crop) in zip(samples, rows, strict=True)
    }
    finish_video(root, clips, [shard])
    return root


def subset(root, signer="p1", name="part"):
    write_subset(signdata.open(root, signer=signer), root.parent / name, Engine(1))
    assert verify(root.parent / name).intact
    return signdata.open(root.parent / name)


def everything(sample):
    return read_frames(Clip(sample.clips["front"].recording))


def clock(sample):
    clip = sample.clips["front"]
    return [shown.time - (clip.start or 0) for shown in scan_clip(clip)]


@pytest.mark.parametrize("kind", ["mp4", "mkv", "ts", "uneven", "frames"])
@pytest.mark.parametrize("seed", range(4))
def test_a_copy_holds_just_the_selected_frames_on_the_same_clock(tmp_path, kind, seed):
    chance = random.Random(f"{kind} {seed}")
    fps = chance.choice([25, 30, Fraction(30000, 1001)])
    if kind == "frames":
        path = write_folder(tmp_path / "talk", 90)
    elif kind == "uneven":
        times = [*accumulate(chance.choice([10, 20, 40, 90]) for _ in range(90))]
        path = write_video(tmp_path / "talk.mp4", times=times)
    else:
        path = write_video(tmp_path / f"talk.{kind}", 90, fps)
    rows = [("p2", 0.0, 3.0)]
    for _ in range(4):
        start = chance.choice([chance.uniform(0, 2.5), float(chance.randrange(70) / fps)])
        length = chance.choice([chance.uniform(0.1, 0.5), float(chance.randrange(3, 12) / fps)])
        rows.append(("p1", start, start + length))
    rows += chance.choice([[], [("p1", None, 0.1)], [("p1", 2.8, None)], [("p1", 2.8, 9.0)]])
    root = copied(tmp_path, path, rows, float(fps))
    before, after = signdata.open(root, signer="p1"), subset(root)
    wanted = set()
    for old, new in zip(before, after, strict=True):
        wanted.update(numbers := indices(old.frames()))
        assert indices(new.frames()) == numbers
        assert clock(new) == pytest.approx(clock(old), abs=1e-3)
        assert new.duration == pytest.approx(old.duration, abs=1e-3)
        assert np.abs(new.frames() - old.frames().astype(int)).mean() <= (kind != "frames") / 2
    assert indices(everything(after[0])) in (sorted(wanted), [min(wanted), *sorted(wanted)])
    if kind != "uneven":
        assert after[0].clips["front"].recording.info.fps == pytest.approx(float(fps))


@pytest.mark.parametrize("write", [write_video, write_folder])
def test_outside_the_selected_boxes_the_picture_is_black(tmp_path, write):
    rows = [("p1", 0.0, 0.4, LEFT), ("p2", 0.0, 0.8, RIGHT), ("p1", 0.4, 0.8, RIGHT)]
    root = copied(tmp_path, write(tmp_path / "talk.mp4", 20), rows, 25)
    part = subset(root)
    for old, new in zip(signdata.open(root, signer="p1"), part, strict=True):
        assert new.clips["front"].crop == old.clips["front"].crop
        assert np.abs(new.frames() - old.frames().astype(int)).mean() < 1
    frames = everything(part[0])
    assert frames.shape == (20, 64, 96, 3)
    assert max(frames[:10, :, 49:].max(), frames[10:, :, :47].max()) < 16


@pytest.mark.parametrize(
    "rows",
    [
        [("p1", None, None), ("p2", 0.0, 0.4)],
        [("p1", 0.0, 0.41), ("p1", 0.43, 0.8)],
        [("p1", None, None, (0, 0, 50, 64)), ("p1", 0.0, 5.0, (48, 0, 48, 64))],
    ],
)
def test_a_recording_that_is_used_whole_keeps_its_bytes(tmp_path, rows):
    root = copied(tmp_path, path := write_video(tmp_path / "talk.mp4", 20), rows)
    for old, new in zip(signdata.open(root, signer="p1"), subset(root), strict=True):
        assert content(new.clips["front"]) == [path.read_bytes()]
        assert new.clips["front"].fingerprint == old.clips["front"].fingerprint


def test_features_stay_valid_and_stale_ones_stay_stale(tmp_path):
    rows = [("p1", 0.4, 0.6), ("p2", 0.0, 0.4), ("p1", 0.8, 1.0), ("p1", 1.0, 1.1)]
    root = copied(tmp_path, write_video(tmp_path / "talk.mp4"), rows)
    whole, info = signdata.open(root), StreamInfo(name="toy", width=1)
    values = [(name, np.full((5, 1), number)) for number, name in enumerate(whole.ids)]
    shard = write_stream_shard(root, "features", info, "train", 0, values)
    made_from = [sample.clips["front"].fingerprint for sample in whole]
    finish_stream(root, "features", info, [shard], [*made_from[:2], "of other video", None])
    part = subset(root)
    for corpus in (part, subset(part.path, name="again")):
        assert [corpus[name].features["toy"][0, 0] for name in ("s000", "s003")] == [0, 3]
        assert corpus.folder.stream("features", "toy").made_from.is_valid().to_pylist()[0]
        with pytest.raises(StaleError):
            corpus["s002"].features["toy"]


def test_nothing_of_another_signer_is_in_the_subset_or_its_export(tmp_path):
    rows = [("someone else", 0.0, 0.4), ("p1", 0.4, 0.8), ("someone else", 0.8, 1.2)]
    part = subset(copied(tmp_path, write_video(tmp_path / "talk.mp4"), rows))
    assert not any(b"someone else" in data for data in stored_files(part.path).values())
    export_elan(part, tmp_path / "elan", engine=Engine(1))
    (video,) = (tmp_path / "elan").rglob("*.mp4")
    assert indices(read_frames(clip_of(video))) == list(range(10, 20))


def test_a_span_that_cannot_be_read_is_left_without_video(tmp_path, caplog):
    path = write_video(tmp_path / "talk.mp4", 60)
    damage(path, 14)
    rows = [("p1", 0.4, 0.8), ("p1", 1.6, 1.8), ("p1", 0.01, 0.02), ("p2", 9.0, 10.0)]
    root = copied(tmp_path, path, rows)
    part = subset(root)
    assert part.select(has_video=True).ids == ["s001"]
    assert indices(part["s001"].frames()) == [40, 41, 42, 43, 44]
    assert "s000" in caplog.text
    assert "damaged" in caplog.text
    assert subset(root, "p2", "none")[0].clips == {}
