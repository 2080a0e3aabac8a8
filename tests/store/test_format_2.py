"""A data set as format 2 first stored it. Neither it nor its description is ever made again."""

import json
import shutil
from pathlib import Path

import signdata
from signdata.corpora import convert
from signdata.loading import SignDataset
from signdata.store.verifying import verify
from tests.store.test_format_1 import digest
from tests.video.numbered import indices

STORED = Path(__file__).parents[2] / "fixtures/format-2"


def describe(sample):
    keypoints = {"keypoints": sample.keypoints.values} if sample.keypoints else {}
    arrays = {**keypoints, **sample.features, **sample.tracks}
    fields = sample.model_dump(mode="json", exclude={"keypoints": {"values", "skeleton"}})
    return fields | {
        "arrays": {name: [*array.shape, digest(array.tobytes())] for name, array in arrays.items()},
        "frames": list(sample.frames().shape),
    }


def test_it_opens_whole():
    expected = json.loads((STORED / "dataset.json").read_text(encoding="utf-8"))
    corpus = signdata.open(STORED / "dataset")
    for sample, then in zip(corpus, expected, strict=True):
        now = describe(sample)
        assert {field: now[field] for field in then} == then
    assert indices(corpus["b"].frames()) == [6, 7, 8, 9]
    assert list(SignDataset(corpus, "small_video").lengths) == [4, 4, 3]
    assert list(signdata.load(corpus.path, split="train")["id"]) == ["a", "b"]
    assert verify(corpus.path).intact


def test_an_update_redoes_only_what_has_changed(tmp_path):
    copy = shutil.copytree(STORED, tmp_path / "copy")
    table = copy / "samples.csv"
    table.write_text(table.read_text().replace("Two", "Zwei"))
    changes = convert("custom", [table, copy / "videos.tar"], copy / "dataset", update=True).changes
    assert (changes.changed, changes.stale) == ({"text": ["b"]}, {})
    assert len(signdata.open(copy / "dataset")["b"].features["efficientnet_b0"]) == 4
