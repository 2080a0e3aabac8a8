"""How validation scores each kind of target, and which score chooses the weights."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from signdata.errors import SigndataError
from signdata.metrics import Scorer
from signdata.metrics.text import are_single_signs
from signdata.translation import processes
from signdata.translation.data.split import SplitData, narrowed
from signdata.translation.evaluation import score_signing
from signdata.translation.run import Run
from signdata.translation.targets import Output


class Scoring(Protocol):
    criterion: str

    def __call__(self, outputs: Sequence[Output]) -> dict[str, float]:
        """By metric, for one output of each chosen sample."""


def merit(scores: Mapping[str, float], criterion: str) -> float:
    """Higher is better."""
    return -scores.get(criterion, np.inf) if criterion == "wer" else scores.get(criterion, 0)


def scoring_for(run: Run, split: SplitData, chosen: Sequence[int]) -> Scoring:
    """`chosen` are places in the split, ascending."""
    kind = SigningScoring if run.config.target in ("glosses", "tiers") else TextScoring
    return kind(run, split, chosen)


class TextScoring:
    def __init__(self, run: Run, split: SplitData, chosen: Sequence[int]) -> None:
        self._references = [split.texts[index] for index in chosen]
        languages = run.record.languages
        language = languages[0] if len(languages) == 1 else None
        self._scorer = Scorer(("bleu", "chrf", "exact"), language, resamples=0)
        self.criterion = "exact" if are_single_signs(self._references) else "bleu"

    def __call__(self, outputs: Sequence[Output]) -> dict[str, float]:
        scores = self._scorer.score([output.text for output in outputs], self._references)
        return {name: scores[name].score for name in scores.main_names}


class SigningScoring:
    """As `evaluate` scores glosses and tiers. Several data sets give a weighted mean."""

    def __init__(self, run: Run, split: SplitData, chosen: Sequence[int]) -> None:
        self._run = run
        taken = np.isin(np.arange(len(split.ids)), chosen)
        parts = np.split(taken, np.cumsum(list(map(len, split.corpora)))[:-1])
        self._corpora = [*filter(len, narrowed(split.corpora, parts)[0])]
        self._scorer = Scorer(("bleu", "wer", "exact"), resamples=0)
        single = all(len(glosses) < 2 for glosses in split.glosses())
        self.criterion = "exact" if single else "bleu"
        if run.config.source == "signs":
            self.criterion = "wer"
        elif "signbleu" in self([Output("")] * len(chosen)):
            self.criterion = "signbleu"

    def __call__(self, outputs: Sequence[Output]) -> dict[str, float]:
        means: dict[str, float] = defaultdict(float)
        remaining = iter(outputs)
        for corpus in self._corpora:
            own = dict(zip(corpus.ids, remaining, strict=False))
            try:
                with processes.silence():  # or every validation would repeat its remarks
                    scores = score_signing(self._run, corpus, own, self._scorer).scores
            except SigndataError:
                continue  # An untrained network may write only tiers that no reference has.
            for name in scores.main_names:
                means[name] += scores[name].score * len(corpus) / len(outputs)
        return dict(means)
