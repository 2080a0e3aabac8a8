"""Who rates what, and the key that records it."""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Self

from signdata.errors import SigndataError, UsageError
from signdata.schema.record import Record
from signdata.store.files import digest_of
from signdata.validation import read_versioned

KEY = "key.json"
RATERS = "raters"
ANSWERS = "answers"
FORMAT_VERSION = 1
FEWEST_RATINGS = 2  # Of each stimulus.
_FEWEST_TO_TEST = 20  # With 12 ratings a condition, 9% of simulations find a false difference.
_FEWEST_MEMBERS = 3  # Of raters and of items. `ordinal::clmm` refuses fewer too.


class Trial(Record):
    """One stimulus, as one rater meets it."""

    item: str
    condition: str


class Key(Record):
    """What the raters' folders keep from them. An answer's number is its trial's, from 1."""

    format_version: int = FORMAT_VERSION
    study: str
    """A digest of the rest of the key, which the raters' answers carry back."""
    content: str
    """A digest of the videos, texts and wordings."""
    seed: int
    questions: list[str]
    raters: dict[str, list[Trial]]

    @classmethod
    def sealed(
        cls, content: str, seed: int, questions: list[str], raters: dict[str, list[Trial]]
    ) -> Self:
        dealt = [(name, [(t.item, t.condition) for t in raters[name]]) for name in sorted(raters)]
        study = digest_of([json.dumps([content, seed, questions, dealt])])[:12]
        return cls(study=study, content=content, seed=seed, questions=questions, raters=raters)


def read_key(path: Path) -> Key:
    def damaged(path: Path, fault: str) -> SigndataError:
        return SigndataError(
            f"{path} is damaged: {fault}. Restore it, or repeat `signdata study plan` with the "
            "same stimuli and options in another folder, which gives the same key."
        )

    key = read_versioned(path, Key, FORMAT_VERSION, damaged)
    if key != Key.sealed(key.content, key.seed, key.questions, key.raters):
        raise damaged(path, "it was changed after the study was planned")
    return key


class _Hand:
    """A rater's trials so far."""

    def __init__(self) -> None:
        self.trials: list[Trial] = []
        self._conditions = Counter[str]()

    def met(self, trials: Sequence[Trial]) -> int:
        """How often the rater has had the conditions of these."""
        return sum(self._conditions[each.condition] for each in trials)

    def take(self, trials: Sequence[Trial]) -> None:
        self.trials += trials
        self._conditions.update(each.condition for each in trials)


def deal(
    stimuli: Sequence[Trial], raters: int, seed: int = 0, ratings: int | None = None
) -> dict[str, list[Trial]]:
    """Each rater's trials, in shuffled order.

    Items that have the same k conditions are taken k at a time, and each such block is a Latin
    square over freshly shuffled raters. Every rater meets every item, unless `ratings` says how
    often a stimulus is rated; then a block goes to the raters who have least to do. Each takes the
    row whose conditions they have met least, which evens out items with different conditions.
    """
    conditions: defaultdict[str, list[str]] = defaultdict(list)
    for stimulus in stimuli:
        conditions[stimulus.item].append(stimulus.condition)
    _check_raters(conditions, raters, ratings)
    alike: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for item in sorted(conditions):
        alike[tuple(sorted(conditions[item]))].append(item)

    chance = random.Random(seed)
    hands = [_Hand() for _ in range(raters)]
    for shared, items in sorted(alike.items()):
        side, columns = len(shared), chance.sample(shared, len(shared))
        chance.shuffle(items)
        for first in range(0, len(items), side):
            square = _latin_square(items[first : first + side], columns)
            chosen = chance.sample(hands, raters)
            if ratings:
                block = [row[0] for row in square]
                chosen.sort(key=lambda hand: (len(hand.trials), hand.met(block)))
                chosen = chance.sample(chosen[: ratings * side], ratings * side)
            _share_rows(square, chosen)
    if idle := sum(not hand.trials for hand in hands):
        raise UsageError(
            f"{idle:,} of the {raters:,} raters would have nothing to rate. Give --raters "
            f"{raters - idle}, or raise --ratings."
        )
    digits = max(2, len(str(raters)))
    for hand in hands:
        chance.shuffle(hand.trials)
    return {f"r{n:0{digits}}": hand.trials for n, hand in enumerate(hands, 1)}


def _latin_square(items: Sequence[str], conditions: Sequence[str]) -> list[list[Trial]]:
    """Its rows. With fewer items than conditions, it lacks the last columns."""
    side = len(conditions)
    return [
        [Trial(item=item, condition=conditions[(row + n) % side]) for n, item in enumerate(items)]
        for row in range(side)
    ]


def _share_rows(square: Sequence[list[Trial]], hands: Sequence[_Hand]) -> None:
    """Every row equally often, give or take one. Those to whom it matters most choose first."""

    def stake(hand: _Hand) -> int:
        return max(met := [hand.met(row) for row in square]) - min(met)

    each, spare = divmod(len(hands), len(square))
    rows = list(square) * each
    for number, hand in enumerate(sorted(hands, key=stake, reverse=True)):
        if number == len(hands) - spare:
            rows = list(square)
        rows.remove(row := min(rows, key=hand.met))
        hand.take(row)


def too_little(condition: str, raters: Collection[object], items: Collection[object]) -> str | None:
    """What a condition lacks for a test, given the rater and the item of each of its ratings."""
    count, by, of = len(raters), len(set(raters)), len(set(items))
    if count >= _FEWEST_TO_TEST and min(by, of) >= _FEWEST_MEMBERS:
        return None
    return (
        f"A test needs {_FEWEST_TO_TEST} ratings, {_FEWEST_MEMBERS} raters and {_FEWEST_MEMBERS} "
        f"items for each condition, and {condition} has {count}, {by} and {of}."
    )


def _check_raters(conditions: dict[str, list[str]], raters: int, ratings: int | None) -> None:
    if ratings is not None and ratings < FEWEST_RATINGS:
        raise UsageError(f"--ratings must be at least {FEWEST_RATINGS}, not {ratings}.")
    times = ratings or FEWEST_RATINGS
    item = max(conditions, key=lambda item: len(conditions[item]))
    if raters < (needed := times * len(conditions[item])):
        raise SigndataError(
            f"This plan needs at least {needed} raters, not {raters}: each stimulus is rated "
            f"{times} times, nobody may see an item twice, and the item {item!r} has "
            f"{len(conditions[item])} of them. Give --raters {needed} or more."
        )
