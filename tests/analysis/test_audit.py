import json
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import signdata
from signdata.analysis.audit import audit
from signdata.analysis.audit.overlap import nearly_among
from signdata.analysis.evaluation import evaluate_translations
from signdata.analysis.sameness import Words
from signdata.analysis.split import make_splits
from signdata.analysis.summary import summarise
from signdata.jobs import Engine
from signdata.schema import Annotation, Clip, Extent, Recording, VideoInfo
from tests.factories import make_dataset, make_keypoints, make_sample

sentences = st.lists(st.lists(st.sampled_from("abc"), max_size=12).map(" ".join), max_size=8)


def remainders(sentence):
    words = sentence.split()
    counts = range(min(len(words) // 5, 2) + 1)
    return {kept for count in counts for kept in combinations(words, len(words) - count) if kept}


def near(asked, known):
    is_asked = np.arange(len(asked) + len(known)) < len(asked)
    words = Words.of(pa.array([*asked, *known], pa.string()))
    return nearly_among(words, is_asked, ~is_asked)[is_asked].tolist()


@given(sentences, sentences)
def test_near_sentences_are_those_of_the_definition(asked, known):
    every_known = set().union(*map(remainders, known))
    expected = [bool(remainders(sentence) & every_known) for sentence in asked]
    assert near(asked, known) == expected


def test_two_changed_words_need_a_sentence_of_ten():
    known = ["a b c d e f g h i j", "p q r s t u v w"]
    asked = ["a X c d e f g h Y j", "a X c d Z f g h Y j", "p q X s t u v w", "p q X s t Y v w"]
    assert near(asked, known) == [True, False, True, False]


def test_overlap_between_splits(cli, tmp_path):
    rows = [
        ("train", "ana", "Snow falls in the north, tonight.", ["SNOW"]),
        ("train", "ben", "schön", ["NICE"]),
        ("train", "ben", None, []),
        ("validation", "ben", "snow falls  in the north tonight", ["SNOW"]),
        ("test", "cem", "Snow falls in the south tonight.", ["SNOW", "SOUTH"]),
        ("test", None, "scho\u0308n!", ["NICE"]),
        ("test", None, None, []),
        ("unassigned", "ana", "fog", []),
    ]
    samples = [
        make_sample(number, split=split, signer=signer, text=text, glosses=glosses, duration=3.0)
        for number, (split, signer, text, glosses) in enumerate(rows)
    ]
    data = make_dataset(tmp_path / "data", samples)
    found = json.loads(cli("audit", data, "--json").out)
    assert found["sentences_in_train"] == {"validation": 1, "test": 1, "unassigned": 0}
    assert found["ids"]["near_sentences_in_train"]["test"] == ["s004"]
    assert found["shared_signers"] == {"ben": ["train", "validation"]}
    assert found["shared_recordings"] is None
    assert found["out_of_vocabulary"]["words"]["test"]["rate"] == pytest.approx(1 / 7)
    assert found["out_of_vocabulary"]["glosses"]["test"]["rate"] == pytest.approx(1 / 3)
    assert found["findings"]["no_text"] == 2
    assert "Signers in several splits: 1 (ben)" in cli("audit", data).out
    assert "no train split" in cli("audit", data, "--split", "test").out


def test_implausible_samples(tmp_path):
    def signed(start, end):
        return {"tiers": {"dominant": [Annotation(start=start, end=end, label="A", kind="type")]}}

    wild, unseen, small = make_keypoints(), make_keypoints(), make_keypoints(width=640)
    small.values[..., :2] = 0.5
    wild.values[1, 4, :2] = 3e7
    unseen.values[..., 2] = 0
    faults = {
        "empty_span": {"duration": 0.02, "tiers": {}},
        "too_fast": {"text": "word " * 40},
        "too_slow": {"duration": 60.0},
        "span_outside_video": {"split": "test"},
        "empty_annotation": signed(1, 1),
        "long_sign": {"duration": 30.0, "text": "a b c d", **signed(1, 25)},
        "annotation_outside_video": signed(1, 2.5),
        "keypoint_outliers": {"keypoints": wild},
        "no_point_detected": {"keypoints": unseen},
        "keypoints_not_pixels": {"keypoints": small},
    }
    plain = {"duration": 2.0, "keypoints": None}
    samples = [
        make_sample(id=id, **plain | fields) for id, fields in {"fine": {}, **faults}.items()
    ]
    (video := tmp_path / "talk.mp4").touch()
    talk = Recording("talk", "front", "file", (Extent(video),), VideoInfo(duration=10.0))
    clips = {"fine": [Clip(talk, 0, 2)], "span_outside_video": [Clip(talk, 9, 11)]}
    corpus = signdata.open(make_dataset(tmp_path / "data", samples, clips=clips))

    result = audit(corpus, arrays=True, engine=Engine(workers=1))
    assert result.findings == {"no_text": [], "misaligned": [], **{name: [name] for name in faults}}
    assert result.recordings.splits_of == {"talk": ["test", "train"]}
    assert "keypoint_outliers" not in audit(corpus).findings


def test_annotations_keep_their_rows_across_shards(tmp_path):
    late = {"nod": [], "dominant": [Annotation(start=0, end=1), Annotation(start=1, end=9)]}
    splits = np.repeat(["train", "validation", "test"], 3).tolist()
    samples = [make_sample(n, split=split, duration=2.0) for n, split in enumerate(splits)]
    samples[7] = make_sample(7, split="test", duration=2.0, tiers=late)
    result = audit(signdata.open(make_dataset(tmp_path, samples), min_duration=1))
    assert result.findings["annotation_outside_video"] == ["s007"]


def test_phoenix(cli, real_data, tmp_path):
    assert cli("convert", "phoenix2014t", real_data / "phoenix2014t", "-o", tmp_path).status == 0
    found = json.loads(cli("audit", tmp_path, "--json").out)
    assert found["sentences_in_train"] == {"validation": 25, "test": 32}
    assert len(found["shared_signers"]) == 9


def test_how2sign_sentences_of_one_source_video_are_found_without_it(cli, tmp_path):
    names = {
        "train": ["-a_cdefgh_1_0-1", "zyxwvutsrqp_0-1"],
        "test": ["-a_cdefgh_1_3_4-2", "-a_cdefgh_2_0-1"],
    }
    (download := tmp_path / "download").mkdir()
    for split, own in names.items():
        rows = "".join(f"{name}-rgb_front\tHello.\n" for name in own)
        (download / f"how2sign_{split}.csv").write_text(f"SENTENCE_NAME\tSENTENCE\n{rows}")
    assert cli("convert", "how2sign", download, "-o", tmp_path / "data").status == 0
    found = json.loads(cli("audit", tmp_path / "data", "--json").out)
    assert found["shared_recordings"] == {"-a_cdefgh_1": ["test", "train"]}
    assert found["samples_with_shared_recordings"] == {"train": 1, "test": 1}


@pytest.mark.skipif(sys.platform != "linux", reason="reads the list of mapped files")
def test_the_audit_leaves_no_shard_mapped(tmp_path):
    corpus = signdata.open(make_dataset(tmp_path))
    audit(corpus)
    mapped = [line for line in Path("/proc/self/maps").read_text().split() if str(tmp_path) in line]
    assert [Path(name).suffix for name in mapped] == [".parquet"]


def test_a_sentence_spaced_otherwise_is_the_same_sentence(tmp_path):
    texts = [f"오늘{gap}밤 {number}시에 비가 옵니다" for gap in ("", " ") for number in range(20)]
    splits = ["train"] * 20 + ["test"] * 20
    samples = [make_sample(n, text=text, split=splits[n]) for n, text in enumerate(texts)]
    corpus = signdata.open(make_dataset(tmp_path, samples))
    assert len(audit(corpus).sentences_in_train["test"]) == 20
    for ids in make_splits(corpus, "text").ids.values():
        numbers = sorted(int(id[1:]) for id in ids)
        assert [n + 20 for n in numbers if n < 20] == [n for n in numbers if n >= 20]


def test_video_that_is_not_as_long_as_its_span_is_found_and_can_be_left_out(cli, tmp_path):
    (video := tmp_path / "clip.mp4").touch()
    clip = Recording("clip", "front", "file", (Extent(video),), VideoInfo(duration=5.0))
    samples = [make_sample(number, duration=own) for number, own in enumerate([5.9, 6.1, 3.0])]
    clips = {sample.id: [Clip(clip, timing="original")] for sample in samples}
    corpus = signdata.open(make_dataset(tmp_path / "data", samples, clips=clips))
    assert (
        audit(corpus).findings["misaligned"] == corpus.select(aligned=False).ids == ["s001", "s002"]
    )
    assert "--aligned" in cli("audit", corpus.path).out
    assert json.loads(cli("info", corpus.path, "--aligned", "--json").out)["samples"] == 1


def test_the_real_how2sign_clips(cli, real_data, tmp_path):
    cli("convert", "how2sign", real_data / "how2sign", "-o", tmp_path)
    corpus = signdata.open(tmp_path)
    assert (len(audit(corpus).findings["misaligned"]), len(corpus.select(aligned=True))) == (17, 7)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("今天北方有大雨，明天转晴。", 11),
        ("วันนี้ฝนตก", 7),
        ("Don't - go, Anna!", 3),
        ("오늘 밤 비", 3),
    ],
)
def test_every_command_counts_the_same_words(tmp_path, text, count):
    rows = [("train", "x", 1.0), ("test", text, 10.0 * count)]
    samples = [make_sample(n, split=s, text=t, duration=d) for n, (s, t, d) in enumerate(rows)]
    corpus = signdata.open(make_dataset(tmp_path, samples))
    found, test = audit(corpus), corpus.select(split="test")
    assert found.unseen_words["test"].tokens == summarise(test).words.tokens == count
    assert found.findings["too_slow"] == []
    assert [*evaluate_translations(test, {}).by_length] == ["11-20" if count > 10 else "1-10"]
