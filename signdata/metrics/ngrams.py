"""Clipped n-gram matches of many sentences at once: the counting behind BLEU and chrF."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Symbols:
    """Sentences laid end to end, with a number for each word or character."""

    numbers: Integers
    lengths: Integers

    @classmethod
    def of_words(cls, sentences: Sequence[Sequence[str]]) -> "Symbols":
        words = list(chain.from_iterable(sentences))
        number_of = {word: number for number, word in enumerate(dict.fromkeys(words))}
        numbers = np.fromiter(map(number_of.__getitem__, words), np.int64, len(words))
        return cls(numbers, np.fromiter(map(len, sentences), np.int64, len(sentences)))

    @classmethod
    def of_characters(cls, sentences: Sequence[str]) -> "Symbols":
        points = np.frombuffer("".join(sentences).encode("utf-32-le", "surrogatepass"), "<u4")
        lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
        return cls(points.astype(np.int64), lengths)


def ngram_totals(lengths: Integers, orders: int) -> Integers:
    totals: Integers = np.maximum(lengths[:, None] - np.arange(orders), 0)
    return totals


def ngram_matches(text: Symbols, row_of_reference: Integers, orders: int) -> Integers:
    """For each row and order, the hypothesis's n-grams that a reference holds too.

    `text` is one hypothesis for each row, followed by the references. An n-gram counts at most as
    often as it stands in any one of the row's references.
    """
    sentences = len(text.lengths)
    rows = sentences - len(row_of_reference)
    row_of_sentence = np.concatenate([np.arange(rows), row_of_reference])
    sentence = np.repeat(np.arange(sentences), text.lengths)
    ends = np.cumsum(text.lengths)
    alphabet = int(text.numbers.max(initial=0)) + 1
    matches = np.zeros((rows, orders), dtype=np.int64)

    # An n-gram is numbered by its prefix's number and its last symbol. The empty prefix's number
    # is the row, so equal n-grams of different rows never meet.
    last = np.arange(len(text.numbers))
    gram = row_of_sentence[sentence]
    for order in range(orders):
        distinct, gram = np.unique(gram * alphabet + text.numbers[last], return_inverse=True)
        split = int(np.searchsorted(sentence, rows))
        in_hypothesis = np.bincount(gram[:split], minlength=len(distinct))
        if len(row_of_reference) == rows:
            in_references = np.bincount(gram[split:], minlength=len(distinct))
        else:
            pairs, counts = np.unique(
                gram[split:] * sentences + sentence[split:], return_counts=True
            )
            in_references = np.zeros(len(distinct), dtype=np.int64)
            np.maximum.at(in_references, pairs // sentences, counts)
        shared = np.minimum(in_hypothesis, in_references)
        row_of_gram = np.zeros(len(distinct), dtype=np.int64)
        row_of_gram[gram[:split]] = sentence[:split]
        matches[:, order] = np.bincount(row_of_gram, weights=shared, minlength=rows)

        # Only an n-gram that matched can grow into one that matches.
        grows = np.flatnonzero((shared[gram] > 0) & (last + 1 < ends[sentence]))
        gram, sentence, last = gram[grows], sentence[grows], last[grows] + 1
    return matches
