"""A data set stored by the first release. Neither it nor its description is ever made again."""

import hashlib
import json
import shutil
from pathlib import Path

import datasets

import signdata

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
