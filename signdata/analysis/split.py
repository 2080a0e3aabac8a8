"""New splits that keep signers, sentences or both apart."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator
from numpy.typing import NDArray

from signdata.analysis.sentences import sentence_keys, unspaced
from signdata.errors import SigndataError, UsageError
from signdata.schema import Split
from signdata.store import Corpus

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

NAMES: tuple[Split, ...] = ("train", "validation", "test")
_LEFT_OUT = -1
_SIGNER_DRAWS = 500
_CLOSE_ENOUGH = 0.2  # a split's share may be this much of itself off


@dataclass(frozen=True)
class Splits:
    """Ids by split. `left_out` holds, by reason, those that no split could take."""

    name: str
    ids: dict[Split, list[str]]
    signers: dict[Split, list[str]]
    left_out: dict[str, list[str]]

    def to_json(self) -> dict[str, Any]:
        return {
            "samples": {name: len(ids) for name, ids in self.ids.items()},
            "signers": self.signers,
            "left_out": {reason: len(ids) for reason, ids in self.left_out.items()},
        }


def make_splits(
    corpus: Corpus,
    by: str | Collection[str] = "text",
    *,
    validation: float = 0.1,
    test: float = 0.1,
    stratify: bool = False,
    seed: int = 0,
) -> Splits:
    """Deal the corpus's samples out again, so that no `signer`, or no `text`, is in two splits.

    With both, a sentence signed by people of different splits stays in one and is left out of the
    others. The result depends on the samples and the seed, not on their order or present splits.
    """
    apart = {by} if isinstance(by, str) else set(by)
    if not apart or apart - {"signer", "text"}:
        raise UsageError(f"Splits can be made by signer, text or both, not by {by!r}.")
    if not (validation >= 0 and test >= 0 and 0 < validation + test < 1) or seed < 0:
        raise UsageError(
            "The shares of validation and test are fractions, such as 0.1, that together lie "
            f"between 0 and 1, and the seed is at least 0; got {validation}, {test} and {seed}."
        )
    corpus.require_samples()
    shares = np.array([1 - validation - test, validation, test])
    columns = ("id", "text", "signer", "category")
    index = pa.table({name: corpus.column(name) for name in columns}).sort_by("id")
    for column in ["signer"] * ("signer" in apart) + ["category"] * stratify:
        if index[column].null_count == len(index):
            raise SigndataError(f"{corpus.path} records no {column}, so it cannot be split by one.")

    rng = np.random.default_rng(seed)
    strata = _numbers(index["category"]) + 1 if stratify else np.zeros(len(index), np.int64)
    signers = _numbers(index["signer"])
    if "signer" in apart:
        split = _deal_signers(signers, strata, shares, rng)
        if "text" in apart:
            split = _settle_shared_texts(split, _text_groups(index), shares, rng)
    else:
        split = _deal_texts(_text_groups(index), strata, shares, rng)

    for number, name in enumerate(NAMES):
        if shares[number] and not np.any(split == number):
            raise SigndataError(
                f"Kept apart by {' and '.join(sorted(apart))}, the {len(index):,} samples of "
                f"{corpus.path} leave none for {name}. Raise its share or try another seed."
            )
    parts = {name: index.filter(split == n) for n, name in enumerate(NAMES) if shares[n]}
    reasons = {"signer unknown": signers < 0, "sentence in another split": signers >= 0}
    lost = {reason: index["id"].filter(rows & (split < 0)) for reason, rows in reasons.items()}
    recipe = ["by", *sorted(apart), *["stratified"] * stratify, validation, test, "seed", seed]
    return Splits(
        name="-".join(map(str, recipe)),
        ids={name: part["id"].to_pylist() for name, part in parts.items()},
        signers={
            name: sorted(part["signer"].drop_null().unique().to_pylist())
            for name, part in parts.items()
        },
        left_out={reason: ids.to_pylist() for reason, ids in lost.items() if len(ids)},
    )


def _numbers(values: pa.ChunkedArray) -> Integers:
    """A number for each distinct value, in order of appearance; -1 for null."""
    numbers = pc.index_in(values, values.drop_null().unique()).fill_null(-1)
    return np.array(numbers, dtype=np.int64)


def _text_groups(index: pa.Table) -> Integers:
    groups = _numbers(unspaced(sentence_keys(index["text"].to_pylist())))
    textless = np.flatnonzero(groups < 0)
    groups[textless] = groups.max() + 1 + np.arange(len(textless))
    return groups


def _cut(sizes: Integers, shares: Floats) -> Integers:
    """Lay the groups end to end; each goes to the split that its middle falls in."""
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    split: Integers = np.searchsorted(np.cumsum(shares)[:-1], middles)
    return split


def _deal_texts(groups: Integers, strata: Integers, shares: Floats, rng: Generator) -> Integers:
    sizes = np.bincount(groups)
    stratum = strata[np.unique(groups, return_index=True)[1]]
    shuffled = rng.permutation(len(sizes))
    by_stratum = shuffled[np.argsort(stratum[shuffled], kind="stable")]
    each = np.split(by_stratum, np.flatnonzero(np.diff(stratum[by_stratum])) + 1)
    totals = np.array([sizes[members].sum() for members in each])
    split, owed = np.empty(len(sizes), dtype=np.int64), np.zeros(len(shares))
    # What rounding takes from a split in one stratum, the next makes up. The large ones come last,
    # since that changes their mix the least.
    for number in np.lexsort((rng.random(len(each)), totals)):
        members, total = each[number], totals[number]
        split[members] = _cut(sizes[members], np.maximum(shares + owed / total, 0))
        owed += shares * total - np.bincount(split[members], sizes[members], len(shares))
    return split[groups]


def _deal_signers(signers: Integers, strata: Integers, shares: Floats, rng: Generator) -> Integers:
    """Signers are few and unequal, so draw until the shares come close, or keep the closest."""
    known, wanted = signers >= 0, np.flatnonzero(shares)
    counts = np.zeros((signers.max() + 1, strata.max() + 1))
    np.add.at(counts, (signers[known], strata[known]), 1)
    if len(counts) < len(wanted):
        raise SigndataError(
            f"{len(wanted)} splits need as many signers, and there are {len(counts)}. "
            "Split by text instead."
        )
    target = shares[wanted, None] * counts.sum(axis=0)
    best, least = np.zeros(len(counts), dtype=np.int64), np.inf
    for _ in range(_SIGNER_DRAWS):
        order = rng.permutation(len(counts))
        split = np.empty_like(best)
        split[order] = _cut(counts[order].sum(axis=1), shares)
        for number in wanted[::-1]:  # a split too small for any signer still gets one
            if number not in split:
                split[order[split[order] == np.bincount(split).argmax()][-1]] = number
        got = (split == wanted[:, None]) @ counts
        error = np.max(np.abs(got - target).sum(axis=1) / target.sum(axis=1))
        if error < least:
            best, least = split, error
        if least <= _CLOSE_ENOUGH and counts.shape[1] == 1:
            break
    return np.where(known, best[signers], _LEFT_OUT)


def _settle_shared_texts(
    split: Integers, groups: Integers, shares: Floats, rng: Generator
) -> Integers:
    """Give each text to one of the splits that have it: the one furthest below its share."""
    counts = np.zeros((groups.max() + 1, len(NAMES)), dtype=np.int64)
    np.add.at(counts, (groups[split >= 0], split[split >= 0]), 1)
    owner, shared = counts.argmax(axis=1), np.count_nonzero(counts, axis=1) > 1
    kept, share = counts[~shared].sum(axis=0).tolist(), shares.tolist()
    texts = rng.permutation(np.flatnonzero(shared))
    for text, held in zip(texts.tolist(), counts[texts].tolist(), strict=True):
        _, neediest = min((kept[n] / share[n], n) for n in range(len(NAMES)) if held[n])
        owner[text] = neediest
        kept[neediest] += held[neediest]
    return np.where(split == owner[groups], split, _LEFT_OUT)
