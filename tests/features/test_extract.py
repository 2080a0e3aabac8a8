import json
import os
import subprocess
import sys

import numpy as np
import pytest

import signdata
from signdata import Selection, SigndataError
from signdata.features import Featurizer
from signdata.jobs import Engine
from tests.features.filmed import (
    TINY_OPTIONS,
    assert_right,
    extract,
    filmed_dataset,
    two_threads_on_dask,
)


@pytest.fixture
def dataset(tmp_path):
    return filmed_dataset(tmp_path)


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


def test_features_made_differently_never_mix(dataset):
    extract(dataset, Selection(split="test"))
    with pytest.raises(SigndataError, match=r"fps was None and is now 10.*--name"):
        extract(dataset, fps=10)
    assert extract(dataset).added == 6


def test_bad_videos_are_reported_and_tried_again_later(dataset, cli):
    video = dataset.parent / "videos/b.mkv"
    aside = video.rename(video.with_name("aside"))
    arguments = ["features", "extract", dataset, *TINY_OPTIONS, "--name", "tiny", "--workers", 1]
    outcome = cli(*arguments)
    assert outcome.status == 0
    assert "1 unreadable, such as s005" in outcome.out
    report = (dataset / "features/tiny/report.jsonl").read_text().splitlines()
    assert "relink" in json.loads(report[0])["detail"]
    assert len(signdata.open(dataset)["s005"].features["tiny"]) == 0
    assert cli(*arguments, "--strict").status == 1
    aside.rename(video)
    assert extract(dataset).added == 1
    assert_right(signdata.open(dataset))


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


def test_on_dask(dataset):
    with two_threads_on_dask() as engine:
        assert extract(dataset, engine=engine).added == 7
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
