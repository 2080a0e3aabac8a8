"""How alike lines and references are, going by their words, and which are most alike."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from signdata.metrics.files import Sentence
from signdata.text import words

NEARLY = 0.6
"""A sentence with this share of another's likeness is nearly as alike."""
_PAIR_WEIGHT = 0.1  # Pairs of words tell sentences apart where the vocabulary is small.
_TIE = 1e-9


@lru_cache(maxsize=1 << 14)
def word_set(sentence: str) -> frozenset[str]:
    return frozenset(words(sentence))


def dice(one: Sentence, other: Sentence) -> float:
    """The share of their words that two sentences have in common."""
    ours, theirs = word_set(str(one)), word_set(str(other))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def closest(line: Sentence, references: Sequence[Sentence]) -> Sentence:
    return references[0] if len(references) == 1 else max(references, key=partial(dice, line))


def row_fit(line: Sentence, references: Sequence[Sentence]) -> float:
    return dice(line, closest(line, references))


def spread(count: int, most: int) -> range:
    """At most so many rows, from all over."""
    return range(0, count, -(-count // most) or 1)


class Nearest(NamedTuple):
    """What one line or reference is most like. Copies of it on its own side are passed over."""

    other: int | None
    """The number of the nearest line or reference. None for a tie."""
    likeness: float
    runner_up: float
    """The likeness of the next nearest."""
    next_reference: float
    """The same, among the references."""
    own: float
    """That of the other side of its own row."""
    more_lines: bool
    """Whether twice as many lines as references, itself included, are nearly as like it."""
    rows: list[int]
    """Those of the nearest references."""
    rows_likeness: float


class Search:
    """Some rows' lines, numbered from 0, and then their references. Rare words weigh most."""

    def __init__(
        self, lines: Sequence[Sentence], references: Sequence[Sequence[Sentence]], rows: list[int]
    ) -> None:
        self.rows, self.count, self.file_rows = rows, len(rows), len(lines)
        self.number_of = {row: number for number, row in enumerate(rows)}
        self._sentences = [lines[row] for row in rows]
        self._sentences += [closest(lines[row], references[row]) for row in rows]
        self.words = [tuple(words(str(each))) for each in self._sentences]
        firsts: dict[object, int] = {}
        keys = ((number < len(rows), each) for number, each in enumerate(self.words))
        self._first_copy = [firsts.setdefault(key, number) for number, key in enumerate(keys)]
        self._is_first = np.equal(self._first_copy, np.arange(2 * self.count))

        names: dict[object, int] = {}
        self._terms = [
            [*{names.setdefault(term, len(names)) for term in (*each, *pairwise(each))}]
            for each in self.words
        ]
        terms = np.array([term for each in self._terms for term in each], np.intp)
        holders = np.repeat(np.arange(2 * self.count), list(map(len, self._terms)))
        counts = np.bincount(terms)
        shares = np.array([1 if isinstance(name, str) else _PAIR_WEIGHT for name in names])
        weights = (shares * np.log1p(2 * self.count / counts) ** 2)[terms]
        self._sizes = np.bincount(holders, weights, 2 * self.count) + _TIE
        # The sentences that hold a term lie between two edges.
        order = terms.argsort(kind="stable")
        self._holders, self._weights = holders[order], weights[order]
        self._edges = [0, *counts.cumsum().tolist()]
        self.nearest = cache(self._nearest)

    def _nearest(self, number: int) -> Nearest:
        count, edges = self.count, self._edges
        spans = [slice(0), *(slice(edges[term], edges[term + 1]) for term in self._terms[number])]
        holders = np.concatenate([self._holders[span] for span in spans])
        weights = np.concatenate([self._weights[span] for span in spans])
        # Only a root of the sizes, since long sentences are less often alike by luck.
        sizes = np.sqrt(self._sizes + self._sizes[number])
        alike = np.bincount(holders, weights, 2 * count) / sizes

        others = alike * self._is_first
        others[self._first_copy[number]] = 0
        likeness = others.item(best := int(others.argmax()))
        others[best] = 0
        runner_up, near, most = others.max(), alike > NEARLY * likeness, alike[count:].max()
        return Nearest(
            other=best if likeness > runner_up + _TIE else None,
            likeness=likeness,
            runner_up=runner_up,
            next_reference=others[count:].max(),
            own=alike.item(number - count),
            more_lines=bool(np.count_nonzero(near[:count]) >= 2 * np.count_nonzero(near[count:])),
            rows=[self.rows[n] for n in np.flatnonzero(alike[count:] > max(most - _TIE, 0))[:4]],
            rows_likeness=most,
        )

    def dice(self, one: int, other: int) -> float:
        return dice(self._sentences[one], self._sentences[other])

    def one_word_off(self, line: int) -> bool:
        number = self.number_of[line]
        ours, theirs = {*self.words[number]}, {*self.words[number + self.count]}
        return len(ours - theirs) == len(theirs - ours) == 1 < len(ours)

    def at_home(self, line: int) -> bool:
        """Whether a line's own reference is its nearest, as is assumed of those not searched."""
        if line not in self.number_of:
            return True
        found = self.nearest(self.number_of[line])
        return found.own > max(found.rows_likeness - _TIE, 0)
