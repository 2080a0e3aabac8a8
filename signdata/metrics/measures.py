"""Each metric as numbers for every row, and a formula over their sums.

In that form a resample or a subset of the rows costs one addition.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq, Levenshtein
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from signdata.metrics.ngrams import Integers, Symbols, ngram_matches, ngram_totals
from signdata.metrics.signbleu import signbleu

Floats = NDArray[np.float64]
Formula = Callable[[list[float]], float]

BLEU_ORDERS = 4
ROUGE_BETA = 1.2
WER_COUNTS = ("edits", "reference_words", "substitutions", "deletions", "insertions")
_CHRF = CHRF()


@dataclass
class Rows:
    """Prepared hypotheses, each with one reference or more."""

    hypotheses: list[str]
    references: list[list[str]]
    split_words: Callable[[str], list[str]]
    split_glosses: Callable[[str], list[str]] = str.split
    """For recognition. A tokeniser would cut `시:9시` or `loc-NORD` apart."""

    @cached_property
    def hypothesis_words(self) -> list[list[str]]:
        return [self.split_words(sentence) for sentence in self.hypotheses]

    @cached_property
    def reference_words(self) -> list[list[list[str]]]:
        return [[self.split_words(sentence) for sentence in row] for row in self.references]

    @cached_property
    def row_of_reference(self) -> Integers:
        return np.repeat(np.arange(len(self.references)), [len(row) for row in self.references])

    def pairs(self) -> Iterator[tuple[str, str]]:
        for hypothesis, references in zip(self.hypotheses, self.references, strict=True):
            for reference in references:
                yield hypothesis, reference

    def best(self, merit: Floats | Integers) -> Integers:
        """Of all references in order, the place of each row's first with the highest merit."""
        ranked = np.lexsort((-merit, self.row_of_reference))
        return ranked[np.searchsorted(self.row_of_reference, np.arange(len(self.hypotheses)))]


def bleu_statistics(rows: Rows) -> Floats:
    """Hypothesis length, closest reference length, then matches and totals for each order."""
    references = [words for row in rows.reference_words for words in row]
    text = Symbols.of_words(rows.hypothesis_words + references)
    lengths, reference_lengths = np.split(text.lengths, [len(rows.hypotheses)])
    gap = reference_lengths - lengths[rows.row_of_reference]
    closest = rows.best(-(2 * np.abs(gap) + (gap > 0)))  # the shorter one wins a tie
    matches = ngram_matches(text, rows.row_of_reference, BLEU_ORDERS)
    columns = [lengths, reference_lengths[closest], matches, ngram_totals(lengths, BLEU_ORDERS)]
    return np.column_stack(columns).astype(np.float64)


def bleu(sums: list[float], order: int = BLEU_ORDERS, effective_order: bool = False) -> float:
    length, reference_length, *counts = map(int, sums)
    result = BLEU.compute_bleu(
        correct=counts[:order],
        total=counts[BLEU_ORDERS : BLEU_ORDERS + order],
        sys_len=length,
        ref_len=reference_length,
        smooth_method="exp",
        effective_order=effective_order,
        max_ngram_order=order,
    )
    return float(result.score)


def chrf_statistics(rows: Rows) -> Floats:
    """Hypothesis n-grams, reference n-grams and matches for each order, with the best reference."""
    hypotheses, references = zip(*rows.pairs(), strict=True)
    text = Symbols.of_characters(["".join(line.split()) for line in hypotheses + references])
    in_hypothesis, in_reference = np.split(ngram_totals(text.lengths, _CHRF.char_order), 2)
    matches = ngram_matches(text, np.arange(len(references)), _CHRF.char_order)
    # sacreBLEU leaves out an order that the reference is too short for.
    counts = np.stack([in_hypothesis * (in_reference > 0), in_reference, matches], axis=2)
    statistics: Floats = counts.reshape(len(references), -1).astype(np.float64)
    if len(references) == len(rows.hypotheses):
        return statistics
    return statistics[rows.best(np.array([chrf(pair) for pair in statistics.tolist()]))]


def chrf(sums: list[float]) -> float:
    return float(_CHRF._compute_f_score(sums))


def rouge_statistics(rows: Rows) -> Floats:
    """ROUGE-L as in the COCO captions kit: the best precision and the best recall, beta 1.2."""
    statistics = np.zeros((len(rows.hypotheses), 2))
    for row, words in enumerate(rows.hypothesis_words):
        precision = recall = 0.0
        for reference in rows.reference_words[row]:
            if common := LCSseq.similarity(reference, words):
                precision = max(precision, common / len(words))
                recall = max(recall, common / len(reference))
        weighted = recall + ROUGE_BETA**2 * precision
        score = (1 + ROUGE_BETA**2) * precision * recall / weighted if weighted else 0.0
        statistics[row] = score, any(rows.references[row])
    return statistics


def wer_statistics(rows: Rows) -> Floats:
    """Edits, reference words and `WER_COUNTS`, with the reference that gives the lowest rate."""
    split = rows.split_glosses
    statistics = np.array(
        [_edits(split(own), split(wanted)) for own, wanted in rows.pairs()], float
    )
    return statistics[rows.best(-statistics[:, 0] / np.maximum(statistics[:, 1], 1))]


def _edits(hypothesis: list[str], reference: list[str]) -> tuple[int, ...]:
    # A substitution costs a little more, so that of the shortest alignments the one with the most
    # right words is taken, and the remainder counts its substitutions.
    unit = len(reference) + 1
    cost = Levenshtein.distance(reference, hypothesis, weights=(unit, unit, unit + 1))
    edits, substitutions = divmod(cost, unit)
    deletions = (edits - substitutions + len(reference) - len(hypothesis)) // 2
    return edits, len(reference), substitutions, deletions, edits - substitutions - deletions


def exact_statistics(rows: Rows) -> Floats:
    """Whether the hypothesis is one of its references, word for word; and a 1."""
    split = rows.split_glosses
    pairs = zip(rows.hypotheses, rows.references, strict=True)
    return np.array([(split(own) in map(split, wanted), 1) for own, wanted in pairs], float)


def ratio(sums: list[float], scale: float = 100.0) -> float:
    return scale * sums[0] / max(sums[1], 1.0)


@dataclass(frozen=True)
class Measure:
    label: str
    metric: str  # whose statistics it reads
    formula: Formula
    digits: int = 2
    counts: tuple[str, ...] = ()  # names for the sums, if they are worth reporting


MEASURES = {
    **{f"bleu_{n}": Measure(f"BLEU-{n}", "bleu", partial(bleu, order=n)) for n in (1, 2, 3)},
    "bleu": Measure("BLEU-4", "bleu", bleu),
    "chrf": Measure("chrF2", "chrf", chrf),
    "rouge_l": Measure("ROUGE-L", "rouge_l", ratio),
    "wer": Measure("WER", "wer", ratio, counts=WER_COUNTS),
    "exact": Measure("Exact", "exact", ratio, counts=("right", "rows")),
    "signbleu": Measure("SignBLEU", "signbleu", signbleu),
    "bleurt": Measure("BLEURT", "bleurt", partial(ratio, scale=1.0), digits=3),
}

STATISTICS: dict[str, Callable[[Rows], Floats]] = {
    "bleu": bleu_statistics,
    "chrf": chrf_statistics,
    "rouge_l": rouge_statistics,
    "wer": wer_statistics,
    "exact": exact_statistics,
}
