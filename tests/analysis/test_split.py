import json
from collections import Counter

import numpy as np
import pytest

import signdata
from signdata.analysis.audit import audit
from signdata.analysis.split import make_splits
from signdata.analysis.split_output import save_splits
from tests.factories import make_dataset, make_sample


def samples(count=900):
    rng = np.random.default_rng(0)
    for number, text in enumerate(rng.integers(600, size=count).tolist()):
        yield make_sample(
            number,
            text=f"Sentence {text}." if number % 2 else f"sentence {text}",
            signer=f"signer{rng.integers(20)}" if number else None,
            category="rare" if text < 60 else "common",
            keypoints=None,
        )


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return signdata.open(make_dataset(tmp_path_factory.mktemp("data"), list(samples())))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("by", [["text"], ["signer"], ["signer", "text"]], ids="+".join)
def test_the_audit_finds_nothing_shared(corpus, tmp_path, by, seed):
    splits = make_splits(corpus, by, validation=0.1, test=0.2, seed=seed)
    save_splits(corpus, splits, tmp_path / "split.tsv")
    found = audit(
        signdata.open(corpus.path, split_file=tmp_path / "split.tsv", split=[*splits.ids])
    )
    assert (not found.signers.splits_of) == ("signer" in by)
    assert (not any(found.sentences_in_train.values())) == ("text" in by)

    everywhere = [id for ids in [*splits.ids.values(), *splits.left_out.values()] for id in ids]
    assert sorted(everywhere) == corpus.ids
    assert splits.left_out.get("signer unknown") == (["s000"] if "signer" in by else None)
    sizes = np.array([*found.samples.values()])
    assert sizes / sizes.sum() == pytest.approx([0.7, 0.1, 0.2], rel=0.25)


def test_the_seed_decides_and_the_order_of_samples_does_not(corpus, tmp_path):
    backwards = signdata.open(make_dataset(tmp_path, list(samples())[::-1]))
    for by in ("text", "signer"):
        assert make_splits(corpus, by, seed=1) == make_splits(backwards, by, seed=1)
        assert make_splits(corpus, by, seed=1).ids != make_splits(corpus, by, seed=2).ids


@pytest.mark.parametrize("seed", range(5))
def test_stratifying_shares_out_each_category(corpus, seed):
    rare = set(corpus.select(category="rare").ids)
    splits = make_splits(corpus, validation=0.25, test=0.25, stratify=True, seed=seed)
    assert len(rare & {*splits.ids["test"]}) == pytest.approx(len(rare) / 4, abs=2)


@pytest.mark.parametrize("size", [1, 4, 15])
def test_small_categories_together_meet_the_shares(tmp_path, size):
    samples = [make_sample(n, category=f"c{n // size}", keypoints=None) for n in range(120)]
    splits = make_splits(signdata.open(make_dataset(tmp_path, samples)), stratify=True)
    assert [len(ids) for ids in splits.ids.values()] == pytest.approx([96, 12, 12], abs=1)


def test_three_signers_fill_three_splits(tmp_path):
    splits = make_splits(signdata.open(make_dataset(tmp_path)), "signer")
    assert [len(signers) for signers in splits.signers.values()] == [1, 1, 1]


def test_ids_and_a_copy_give_the_same_splits(cli, corpus, tmp_path):
    arguments = ["split", corpus.path, "--by", "both", "--validation", 0, "-o"]
    assert "--split-file" in cli(*arguments, tmp_path / "ids.tsv").out
    summary = json.loads(cli(*arguments, tmp_path / "copy", "--json").out)
    copy = signdata.open(tmp_path / "copy")
    assert Counter(copy.index["split"].to_pylist()) == summary["samples"]
    by_ids = signdata.open(corpus.path, split_file=tmp_path / "ids.tsv", split="test")
    assert copy.select(split="test").ids == by_ids.ids


def test_a_copy_records_the_split_that_it_was_dealt_from(corpus, tmp_path):
    train = corpus.select(split="train")
    save_splits(train, make_splits(train, validation=0), tmp_path / "copy")
    [recorded] = signdata.open(tmp_path / "copy").manifest.selections
    assert recorded == "split=test+train,split_file=by-text-0-0.1-seed-0-of(split=train)"


@pytest.mark.parametrize("name", ["ids.tsv", "ids.csv"])
def test_a_saved_split_is_never_replaced(corpus, tmp_path, monkeypatch, name):
    monkeypatch.setenv("HOME", str(tmp_path))
    for _ in range(2):
        save_splits(corpus, make_splits(corpus), tmp_path / name)
    saved = (tmp_path / name).read_bytes()
    with pytest.raises(signdata.SigndataError, match="not this split"):
        save_splits(corpus, make_splits(corpus, seed=1), f"~/{name}")
    assert (tmp_path / name).read_bytes() == saved


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--test", 10], 2, "fractions"),
        (["--by", "signer", "--signer", "signer0"], 1, "need as many signers"),
        (["--stratify"], 1, "records no category"),
        (["--signer", "signer1"], 1, "leave none for"),
    ],
)
def test_refusals(cli, tmp_path, options, status, message):
    outcome = cli("split", make_dataset(tmp_path / "data"), "-o", tmp_path / "ids.tsv", *options)
    assert (outcome.status, message in outcome.err) == (status, True), outcome.err
    assert not (tmp_path / "ids.tsv").exists()
