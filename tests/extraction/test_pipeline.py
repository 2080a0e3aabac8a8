"""The pipeline, with an extractor that reads the number drawn on each frame."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

import signdata
from signdata import Selection, SigndataError
from signdata.display.scenes import stage
from signdata.extraction import Extractor, extract
from signdata.extraction.storing import StreamWriter
from signdata.jobs import Engine
from signdata.loading import SignDataset
from signdata.schema import OPENPOSE_137, Clip
from signdata.store import finish_video
from signdata.video import read_frames, recording_at
from tests.factories import make_dataset, make_sample
from tests.features.filmed import filmed_dataset, two_threads_on_dask
from tests.video.numbered import damage, indices, write_video

HERE = Engine(workers=1)
opened = []


class Numbers(Extractor):
    name, width = "numbers", 2

    def __init__(self, **settings):
        vars(self).update(settings)

    def extract(self, frames, clip):
        opened.append(clip.recording.name)
        # A test holds a run up by leaving this file beside a video.
        while clip.recording.extents[0].path.with_suffix(".hold").exists():
            time.sleep(0.02)
        return [(*indices(frame[None]), frame.shape[0]) for frame in frames]


@pytest.fixture
def dataset(tmp_path):
    return filmed_dataset(tmp_path)


def run(dataset, engine=HERE, extractor=None, **selection):
    opened.clear()
    return extract(dataset, extractor or Numbers(), None, Selection(**selection), engine)


def stop(dataset, monkeypatch, **selection):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(StreamWriter, "store", interrupt)
        run(dataset, **selection)


def change(dataset, sample, **fields):
    clips = dict(signdata.open(dataset).folder.video)
    if fields:
        clips[sample] = [replace(clips[sample][0], **fields)]
    else:
        del clips[sample]
    finish_video(dataset, clips)


def assert_right(dataset, fps=None):
    for sample in signdata.open(dataset):
        expected = indices(read_frames(sample.clips["front"], fps)) if sample.clips else []
        assert sample.features["numbers"][:, 0].tolist() == expected


def reported(summary):
    return [json.loads(line)["id"] for line in summary.report.read_text().splitlines()]


def shard_times(dataset):
    return {path: path.stat().st_mtime_ns for path in dataset.glob("features/*/*/*.arrow")}


@pytest.mark.parametrize(("workers", "fps"), [(1, None), (2, None), (1, 60), (1, 7)])
def test_each_clip_gets_its_own_frames_though_clips_overlap(dataset, workers, fps):
    summary = run(dataset, Engine(workers=workers), Numbers(fps=fps))
    assert summary.added == 7
    assert [problem[:2] for problem in summary.problems] == [("s007", "without video")]
    assert_right(dataset, fps)
    assert not (dataset / "features/numbers/.work").exists()


def test_a_span_between_two_frames_is_reported_and_its_neighbours_are_whole(tmp_path):
    video = recording_at(write_video(tmp_path / "a.mp4"))
    spans = [(0, 0.41), (0.41, 0.42), (0.42, 0.8)]
    clips = {f"s{n:03}": [Clip(video, *span)] for n, span in enumerate(spans)}
    dataset = make_dataset(tmp_path / "set", [make_sample(n) for n in range(3)], clips=clips)
    assert [problem.id for problem in run(dataset).problems] == ["s001"]
    assert_right(dataset)


def test_a_selection_now_and_the_rest_later_add_up(dataset):
    assert run(dataset, split="validation").added == 2
    finished = {p: t for p, t in shard_times(dataset).items() if p.parent.name == "validation"}
    assert run(dataset, ids=["s002"]).added == 1
    summary = run(dataset)
    assert (summary.added, summary.kept) == (4, 3)
    assert_right(dataset)
    whole = shard_times(dataset)
    assert finished.items() < whole.items()
    assert (run(dataset).added, opened, shard_times(dataset)) == (0, [], whole)


def test_arrays_made_differently_never_mix(dataset):
    run(dataset, split="test", extractor=Numbers(threshold=1))
    before = shard_times(dataset)
    with pytest.raises(SigndataError, match=r"threshold was 1 and is now 2.*--name"):
        run(dataset, extractor=Numbers(threshold=2))
    assert shard_times(dataset) == before


def test_an_extractor_that_breaks_the_interface_is_told(dataset):
    with pytest.raises(SigndataError, match=r"gave the shape \(\d+, 2\).*\(frames, 3\)"):
        run(dataset, extractor=Numbers(width=3))
    with pytest.raises(SigndataError, match="Open models in its `load`"):
        run(dataset, extractor=Numbers(model=object()))


def test_only_the_video_of_a_stale_row_is_read_again(dataset):
    run(dataset)
    other = recording_at(write_video(dataset.parent / "other.mp4", 70, first=900))
    change(dataset, "s001", recording=other)  # of the same length
    summary = run(dataset)
    assert (summary.added, summary.kept, opened) == (1, 6, ["other"])
    assert_right(dataset)
    change(dataset, "s001", crop=(0, 0, 96, 48))
    change(dataset, "s003")
    assert (run(dataset).added, opened) == (1, ["other"])
    assert_right(dataset)


def test_a_replaced_link_is_reported_and_a_touched_or_missing_one_is_kept(dataset):
    run(dataset)
    videos = dataset.parent / "videos"
    os.utime(videos / "long.mp4", (1, 1))
    (videos / "b.mkv").unlink()
    write_video(videos / "-a.mp4", 70, first=900)
    (videos / "frames/images0009.png").unlink()
    summary = run(dataset)
    changed = [problem for problem in summary.problems if problem.kind == "with changed video"]
    assert ([problem.id for problem in changed], summary.kept) == (["s001", "s003"], 5)
    assert "--update" in changed[0].detail
    assert not opened


def test_a_stopped_run_survives_an_update_but_for_the_clips_that_changed(dataset, monkeypatch):
    stop(dataset, monkeypatch)
    change(dataset, "s000", start=1.0, end=3.0)
    assert (run(dataset, split="test").added, opened) == (6, [])
    assert (run(dataset).added, opened) == (1, ["long"])
    assert_right(dataset)


def test_a_clip_that_changes_during_the_run_is_not_stored(dataset):
    class Meddling(Numbers):
        def load(self, cores):
            change(dataset, "s000", start=1.0, end=3.0)

        def recipe(self):
            return Numbers().recipe()

    assert run(dataset, extractor=Meddling()).added == 6
    assert run(dataset).added == 1
    assert_right(dataset)


def test_the_report_keeps_what_other_selections_and_stopped_runs_found(dataset, monkeypatch):
    run(dataset, split="test")
    video = dataset.parent / "videos/-a.mp4"
    aside = video.rename(video.with_name("aside"))
    stop(dataset, monkeypatch, split="train")
    summary = run(dataset, split="validation")
    assert (summary.problems, reported(summary)) == ([], ["s001", "s007"])
    aside.rename(video)
    assert reported(run(dataset)) == ["s007"]
    assert_right(dataset)


def test_damage_counts_though_the_extractor_stops_early(tmp_path):
    class First(Numbers):
        def extract(self, frames, clip):
            return super().extract([next(frames)], clip)

    paths = [write_video(tmp_path / f"{n}.mp4", 300) for n in range(2)]
    damage(paths[0], 280)
    clips = {f"s{n:03}": [Clip(recording_at(path))] for n, path in enumerate(paths)}
    dataset = make_dataset(tmp_path / "set", [make_sample(n) for n in range(2)], clips=clips)
    summary = run(dataset, extractor=First())
    assert (summary.frames, [p[:2] for p in summary.problems]) == (1, [("s000", "unreadable")])


def test_an_array_with_nothing_in_it_is_stored_and_stays_in_the_report(dataset):
    class Blind(Numbers):
        def extract(self, frames, clip):
            return np.full((len(list(frames)), 2), np.nan)

    for added in (1, 0):
        summary = run(dataset, extractor=Blind(), ids=["s001"])
        assert (summary.added, [p[:2] for p in summary.problems]) == (added, [("s001", "doubtful")])


def test_nothing_usable_is_a_failure_that_leaves_nothing(dataset, tmp_path):
    with pytest.raises(SigndataError, match="Choose among front"):
        run(dataset, extractor=Numbers(view="side"))
    with pytest.raises(SigndataError, match="`signdata convert"):
        run(make_dataset(tmp_path / "bare"))
    (tmp_path / "videos").rename(tmp_path / "moved")
    with pytest.raises(SigndataError, match="signdata relink"):
        run(dataset)
    assert not (dataset / "features").exists()


def test_a_killed_run_continues_with_other_workers(tmp_path):
    paths = [write_video(tmp_path / f"{n}.mp4", 70, first=70 * n) for n in range(8)]
    clips = {f"s{n:03}": [Clip(recording_at(path))] for n, path in enumerate(paths)}
    dataset = make_dataset(tmp_path / "set", [make_sample(n) for n in range(8)], clips=clips)
    run(dataset, ids=["s000"])
    (tmp_path / "7.hold").touch()
    script = "import sys; from tests.extraction.test_pipeline import *; run(sys.argv[1], Engine(2))"
    root, receipts = Path(__file__).parents[2], dataset / "features/numbers/.work/receipts"
    with subprocess.Popen([sys.executable, "-c", script, dataset], cwd=root) as process:
        while process.poll() is None and not any(
            b"s001" in path.read_bytes() for path in receipts.glob("*l")
        ):
            time.sleep(0.02)
        workers = psutil.Process(process.pid).children()
        process.kill()
    assert process.returncode == -signal.SIGKILL
    psutil.wait_procs(workers, timeout=5)  # One that is still alive would finish the held video.
    (tmp_path / "7.hold").unlink()
    assert len(signdata.open(dataset)["s000"].features["numbers"]) == 70
    assert (run(dataset).added, "1" in opened, "7" in opened) == (7, False, True)
    assert_right(dataset)


def test_on_dask_each_thread_has_a_copy_of_its_own(dataset):
    class Stateful(Numbers):
        def load(self, cores):
            self.thread = threading.get_ident()

        def extract(self, frames, clip):
            assert self.thread == threading.get_ident()
            return super().extract(frames, clip)

    with two_threads_on_dask() as engine:
        assert run(dataset, engine, Stateful()).added == 7
    assert_right(dataset)


def test_through_real_updates(tmp_path, cli, monkeypatch):
    source, dataset = tmp_path / "source", tmp_path / "set"
    source.mkdir()

    def convert(names, *options):
        rows = "".join(f"{name},{name}.mp4,about {name}\n" for name in names)
        (source / "samples.csv").write_text(f"id,video,text\n{rows}")
        assert cli("convert", "custom", source, "-o", dataset, *options).status == 0

    for number, name in enumerate("abcd"):
        write_video(source / f"{name}.mp4", 12, first=100 * number)
    convert("bcd")
    stop(dataset, monkeypatch)
    write_video(source / "b.mp4", 12, first=700)
    convert("abc", "--update")
    assert (run(dataset).added, sorted(opened)) == (3, ["source/a.mp4", "source/b.mp4"])
    write_video(source / "c.mp4", 12, first=800)
    assert [problem[:2] for problem in run(dataset).problems] == [("c", "with changed video")]
    convert("abc", "--update")
    summary = run(dataset)
    assert (summary.kept, summary.problems, opened) == (2, [], ["source/c.mp4"])
    assert_right(dataset)


def test_a_track_is_evenly_timed_where_the_rate_varies(tmp_path):
    class Points(Extractor):
        name, skeleton, width = "points", OPENPOSE_137, OPENPOSE_137.width

        def extract(self, frames, clip):
            return [np.full(self.width, indices(frame[None])[0]) for frame in frames]

    times = [*range(0, 1000, 25), *range(1000, 2000, 100)]
    talk = recording_at(write_video(tmp_path / "talk.mp4", times=times))
    clips = {"s000": [Clip(talk, 0.5, 1.0)], "s001": [Clip(talk, 1.0, 1.8)], "s002": [Clip(talk)]}
    dataset = make_dataset(tmp_path / "set", list(map(make_sample, range(3))), clips=clips)
    run(dataset, extractor=Points())
    corpus = signdata.open(dataset).with_track("points")
    for sample, video in zip(corpus, SignDataset(corpus, "video", size=(96, 64)), strict=True):
        assert sample.keypoints.values[:, 0, 0].tolist() == indices(np.asarray(video.values))
        assert sample.keypoints.fps == talk.info.fps
    # The whole clip has as many rows as frames, and must still be drawn by the clock.
    shown = stage(corpus[2], lambda view, clip: {})
    assert shown["poses"][shown["scenes"][0]["overlay"]]["fps"] == talk.info.fps
