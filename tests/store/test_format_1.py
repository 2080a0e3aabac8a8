"""A data set stored by the first release. Neither it nor its description is ever made again."""

import hashlib
import json
import shutil
from pathlib import Path

import datasets

import signdata
from signdata.corpora import convert
from signdata.store.verifying import verify
from tests.video.numbered import write_video

STORED = Path(__file__).parents[2] / "fixtures/format-1/dataset"


def digest(content):
    return hashlib.sha256(content).hexdigest()[:16]


def describe(sample):
    def arrays(named):
        return {name: [*array.shape, digest(array.tobytes())] for name, array in named.items()}

    def video(clip):
        ((path, offset, size),) = clip.recording.extents
        return [clip.start, clip.end, digest(path.read_bytes()[offset : offset + size])]

    fields = sample.model_dump(mode="json", exclude={"keypoints": {"values", "skeleton"}})
    return fields | {
        "arrays": arrays(
            {"keypoints": sample.keypoints.values, **sample.features, **sample.tracks}
        ),
        "clips": {view: video(clip) for view, clip in sample.clips.items()},
    }


def test_it_opens_whole():
    expected = json.loads(STORED.with_suffix(".json").read_text(encoding="utf-8"))
    corpus = signdata.open(STORED)
    assert len(corpus) == len(expected) == 7
    for sample, then in zip(corpus, expected, strict=True):
        now = describe(sample)
        assert {field: now[field] for field in then} == then
        assert len(sample.frames()) == sample.keypoints.frames


def test_datasets_reads_it():
    ids = signdata.open(STORED, split="train").ids
    assert list(datasets.load_from_disk(STORED)["train"]["id"]) == ids
    assert list(signdata.load(STORED, split="train")["id"]) == ids
    assert len(signdata.load(STORED)[1]["random"]) == 4


def test_the_commands_take_it(tmp_path, cli):
    copy = shutil.copytree(STORED, tmp_path / "copy")
    for command in ("verify", "info", "audit"):
        assert cli(command, copy).status == 0
    assert cli("filter", copy, "-o", tmp_path / "part", "--one-to-one").status == 0
    assert len(signdata.open(tmp_path / "part")) == 5


def test_one_with_extracted_features_can_be_updated(tmp_path):
    copy = shutil.copytree(STORED.parents[1] / "format-1-extracted", tmp_path / "copy")
    out, table, name = copy / "dataset", copy / "samples.csv", "test_efficientnet"
    before = {sample.id: sample.features[name].tobytes() for sample in signdata.open(out)}
    assert all(before.values())
    table.write_text(table.read_text().replace("One", "Eins").replace("Two,1.mp4", "Two,9.mp4"))
    write_video(copy / "9.mp4", frames=3, fps=10, first=90)
    sources = [table, copy / "videos.tar", copy / "9.mp4"]
    changes = convert("custom", sources, out, update=True).changes
    assert changes.changed == {"text": ["a"], "metadata": ["b"], "video replaced": ["b"]}
    assert changes.stale == {f"features/{name}": 1}
    corpus = signdata.open(out, ids=["a", "c"])
    assert [sample.features[name].tobytes() for sample in corpus] == [before["a"], before["c"]]
    assert corpus.manifest.format_version == 2 and verify(out).intact
