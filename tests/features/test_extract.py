import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import signdata
from signdata import Selection, SigndataError
from signdata.features import Featurizer
from signdata.jobs import Engine
from signdata.schema import Clip
from signdata.store import finish_video
from signdata.video import recording_at
from tests.factories import make_dataset, make_sample
from tests.features.filmed import TINY_OPTIONS, assert_right, extract, filmed_dataset
from tests.video.numbered import write_video


@pytest.fixture
def dataset(tmp_path):
    return filmed_dataset(tmp_path)


def shard_times(dataset):
    return {path: path.stat().st_mtime_ns for path in dataset.glob("features/*/*/*.arrow")}


def reported(summary):
    return [json.loads(line)["id"] for line in summary.report.read_text().splitlines()]


@pytest.mark.parametrize("workers", [1, 2])
def test_each_row_is_its_frame(dataset, workers):
    summary = extract(dataset, engine=Engine(workers=workers))
    assert (summary.added, summary.frames) == (7, 50 + 70 + 15 + 9 + 90 + 80 + 25)
    assert [problem[:2] for problem in summary.problems] == [("s007", "without video")]
    assert_right(signdata.open(dataset))
    assert not (dataset / "features/tiny/.work").exists()


def test_rate_and_crop_are_applied_and_recorded(dataset):
    extract(dataset, fps=10, crop=(8, 0, 80, 40))
    corpus = signdata.open(dataset)
    assert_right(corpus, fps=10, crop=(8, 0, 80, 40))
    info = corpus.features("tiny").info
    assert (info.fps, info.dtype, info.provenance["crop"]) == (10, "float16", [8, 0, 80, 40])
    again = Featurizer(info, device="cpu")(corpus.clips(5)["front"])
    assert np.array_equal(again, corpus[5].features["tiny"])


def test_a_selection_now_and_the_rest_later_add_up(dataset):
    assert extract(dataset, Selection(split="validation")).added == 2
    assert signdata.open(dataset).features("tiny").frame_counts.tolist()[3:] == [0, 90, 80, 0, 0]
    finished = {p: t for p, t in shard_times(dataset).items() if p.parent.name == "validation"}
    assert extract(dataset, Selection(ids=["s002"])).added == 1
    summary = extract(dataset)
    assert (summary.added, summary.kept) == (4, 3)
    assert_right(signdata.open(dataset))
    whole = shard_times(dataset)
    assert finished.items() < whole.items()
    assert extract(dataset).added == 0
    assert shard_times(dataset) == whole


def test_features_made_differently_never_mix(dataset):
    extract(dataset, Selection(split="test"))
    before = shard_times(dataset)
    with pytest.raises(SigndataError, match=r"fps was None and is now 10.*--name"):
        extract(dataset, fps=10)
    assert shard_times(dataset) == before
    assert extract(dataset).added == 6


def test_a_sample_whose_video_changed_is_extracted_again(dataset):
    extract(dataset)
    clips = dict(signdata.open(dataset).folder.video)
    clips["s000"] = [Clip(clips["s000"][0].recording, 1.0, 3.0)]
    finish_video(dataset, clips)
    assert extract(dataset).added == 1
    assert_right(signdata.open(dataset))


def test_work_resumed_with_another_selection_is_still_accounted_for(dataset, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    (dataset.parent / "videos/-a.mp4").write_bytes(b"")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("signdata.extraction.extraction.merge", stop)
        extract(dataset, Selection(split="train"))
    assert reported(extract(dataset, Selection(split="validation"))) == ["s001"]
    clips = dict(signdata.open(dataset).folder.video)
    clips["s000"] = [Clip(clips["s000"][0].recording, 1.0, 2.0)]
    finish_video(dataset, clips)
    assert extract(dataset, Selection(split="train")).added == 1
    assert_right(signdata.open(dataset, ids=["s000"]))


def test_the_report_keeps_what_other_selections_found(dataset):
    extract(dataset, Selection(split="test"))
    summary = extract(dataset, Selection(split="validation"))
    assert (summary.problems, reported(summary)) == ([], ["s007"])
    assert reported(extract(dataset, Selection(split="test"))) == ["s007"]


def test_bad_videos_are_reported_and_tried_again_later(dataset, cli):
    video = dataset.parent / "videos/b.mkv"
    whole = video.read_bytes()
    video.write_bytes(whole[: len(whole) // 2])
    arguments = ["features", "extract", dataset, *TINY_OPTIONS, "--name", "tiny", "--workers", 1]
    outcome = cli(*arguments)
    assert outcome.status == 0
    assert "1 unreadable, such as s005" in outcome.out
    report = (dataset / "features/tiny/report.jsonl").read_text().splitlines()
    assert "truncated" in json.loads(report[0])["detail"]
    assert len(signdata.open(dataset)["s005"].features["tiny"]) == 0
    assert cli(*arguments, "--strict").status == 1
    video.write_bytes(whole)
    assert extract(dataset).added == 1
    assert_right(signdata.open(dataset))


def test_nothing_usable_is_a_failure_that_leaves_nothing(dataset, tmp_path):
    with pytest.raises(SigndataError, match="Choose among front"):
        extract(dataset, view="side")
    with pytest.raises(SigndataError, match="running `signdata convert` again"):
        extract(make_dataset(tmp_path / "bare"))
    (tmp_path / "videos").rename(tmp_path / "moved")
    with pytest.raises(SigndataError, match="signdata relink"):
        extract(dataset)
    assert not (dataset / "features").exists()


@pytest.mark.parametrize(
    "options", [["--name", "../up"], ["--name", "text"], ["--fps", 0], ["--crop", "1,2"]]
)
def test_wrong_usage(dataset, cli, options):
    assert cli("features", "extract", dataset, *TINY_OPTIONS, *options).status == 2


def test_features_load_everywhere_and_follow_a_filter(dataset, tmp_path, cli):
    import datasets

    extract(dataset, Selection(split="train"))
    extract(dataset)
    expected = signdata.open(dataset)["s005"].features["tiny"]
    loaded = signdata.load(dataset, split="validation").with_format("numpy")
    plain = datasets.load_dataset(str(dataset), "tiny", cache_dir=str(tmp_path / "cache"))
    assert np.array_equal(loaded[1]["tiny"], expected)
    assert np.array_equal(plain["validation"].with_format("numpy")[1]["tiny"], expected)
    assert cli("verify", dataset).status == 0
    assert cli("filter", dataset, "-o", tmp_path / "part", "--signer", "signer2").status == 0
    assert np.array_equal(signdata.open(tmp_path / "part")["s005"].features["tiny"], expected)
    assert extract(tmp_path / "part").added == 0


def test_a_killed_run_continues_with_other_workers(tmp_path):
    paths = [write_video(tmp_path / f"{n}.mp4", 70, first=70 * n) for n in range(8)]
    clips = {f"s{n:03}": [Clip(recording_at(path))] for n, path in enumerate(paths)}
    dataset = make_dataset(tmp_path / "set", [make_sample(n) for n in range(8)], clips=clips)
    extract(dataset, Selection(ids=["s000"]))
    # Opening a pipe blocks, so the run cannot end before the kill.
    last = paths[-1].rename(tmp_path / "aside")
    os.mkfifo(paths[-1])
    command = ["features", "extract", dataset, *TINY_OPTIONS, "--name", "tiny", "--workers", 2]
    with subprocess.Popen([sys.executable, "-m", "signdata_cli", *map(str, command)]) as run:
        receipts = dataset / "features/tiny/.work/receipts"
        while run.poll() is None and not any(
            b"s001" in p.read_bytes() for p in receipts.glob("*l")
        ):
            time.sleep(0.02)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    last.replace(paths[-1])
    assert len(signdata.open(dataset)["s000"].features["tiny"]) == 70
    hidden = paths[1].rename(tmp_path / "aside")  # Finished work must not need its video.
    assert extract(dataset).problems == []
    hidden.rename(paths[1])
    assert_right(signdata.open(dataset))


def test_on_dask(dataset):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        assert extract(dataset, engine=Engine(scheduler=cluster.scheduler_address)).added == 7
    assert_right(signdata.open(dataset))


def test_with_the_export_cached_torch_is_not_imported_and_telemetry_is_off(dataset, tmp_path):
    extract(dataset, Selection(split="test"))
    script = (
        "import sys; from tests.features.filmed import extract; "
        "assert extract(sys.argv[1]).added == 6; "
        "assert 'onnxruntime' in sys.modules and 'torch' not in sys.modules"
    )
    home = tmp_path / "home"
    home.mkdir()
    # ONNX Runtime's telemetry starts by keeping a device identifier under the home folder.
    hidden = ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI")
    environment = {key: value for key, value in os.environ.items() if key not in hidden}
    environment |= {"HOME": str(home), "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script, dataset], env=environment, check=True)
    assert not any(home.iterdir())
