"""Who rates what, and the key that records it."""

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from signdata.errors import SigndataError, UsageError
from signdata.schema.record import Record
from signdata.validation import read_versioned

KEY = "key.json"
RATERS = "raters"
ANSWERS = "answers"
FORMAT_VERSION = 1
FEWEST_RATINGS = 2


class Trial(Record):
    """One stimulus, as one rater meets it."""

    item: str
    condition: str


class Key(Record):
    """What the raters' folders keep from them. An answer's number is its trial's, from 1."""

    format_version: int = FORMAT_VERSION
    study: str
    """A digest of all that the raters see, which their answers carry back."""
    seed: int
    questions: list[str]
    raters: dict[str, list[Trial]]


def read_key(path: Path) -> Key:
    def damaged(path: Path, fault: str) -> SigndataError:
        return SigndataError(
            f"{path} is damaged: {fault}. Restore it, or repeat `signdata study plan` with the "
            "same stimuli and options, which gives the same key."
        )

    return read_versioned(path, Key, FORMAT_VERSION, damaged)


def deal(
    stimuli: Sequence[Trial], raters: int, seed: int = 0, ratings: int | None = None
) -> dict[str, list[Trial]]:
    """Each rater's trials, in shuffled order.

    Items that have the same k conditions are taken k at a time, and each such block is a Latin
    square over freshly shuffled raters. Every rater meets every item, unless `ratings` says how
    often a stimulus is rated; then a block goes to the raters who have least to do.
    """
    conditions: defaultdict[str, list[str]] = defaultdict(list)
    for stimulus in stimuli:
        conditions[stimulus.item].append(stimulus.condition)
    _check_raters(conditions, raters, ratings)
    alike: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for item in sorted(conditions):
        alike[tuple(sorted(conditions[item]))].append(item)

    chance = random.Random(seed)
    hands: list[list[Trial]] = [[] for _ in range(raters)]
    for shared, items in sorted(alike.items()):
        side, columns = len(shared), chance.sample(shared, len(shared))
        chance.shuffle(items)
        for first in range(0, len(items), side):
            chosen = sorted(chance.sample(hands, raters), key=len)[: ratings and ratings * side]
            for row, hand in enumerate(chosen):
                for place, item in enumerate(items[first : first + side]):
                    hand.append(Trial(item=item, condition=columns[(row + place) % side]))
    if idle := hands.count([]):
        raise UsageError(
            f"{idle:,} of the {raters:,} raters would have nothing to rate. Give --raters "
            f"{raters - idle}, or raise --ratings."
        )
    digits = max(2, len(str(raters)))
    return {f"r{n:0{digits}}": chance.sample(hand, len(hand)) for n, hand in enumerate(hands, 1)}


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
