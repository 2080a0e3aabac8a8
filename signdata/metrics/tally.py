"""One system's statistics for every row, from which any subset of the rows is scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from signdata.metrics.bootstrap import interval, paired_p_value, resampled_sums
from signdata.metrics.measures import MEASURES, Floats
from signdata.metrics.results import DataSignature, Score, Scores, digest
from signdata.text import canonical


@dataclass
class Tally:
    statistics: dict[str, Floats]  # by metric
    signatures: dict[str, str]  # by measure
    references: list[list[str]]
    resamples: int
    seed: int

    def subset(self, rows: Sequence[int]) -> "Tally":
        return replace(
            self,
            statistics={metric: table[list(rows)] for metric, table in self.statistics.items()},
            references=[self.references[row] for row in rows],
        )

    def scores(self, data: DataSignature | None = None, baseline: "Tally | None" = None) -> Scores:
        scores = {}
        for name, signature in self.signatures.items():
            score = Score(self._score(name), signature)
            if self.resamples:
                resampled = self._resampled[name]
                low, high = interval(resampled)
                mean, half_width = float(resampled.mean()), (high - low) / 2
                score = replace(score, low=low, high=high, mean=mean, half_width=half_width)
            if self.resamples and baseline is not None:
                difference = score.score - baseline._score(name)
                p_value = paired_p_value(resampled, baseline._resampled[name], difference)
                score = replace(score, p_value=p_value)
            scores[name] = score
        references = digest(sorted(map(canonical, row)) for row in self.references)
        rows = len(self.references)
        return Scores(scores, replace(data or DataSignature(), rows=rows, references=references))

    def _score(self, name: str) -> float:
        measure = MEASURES[name]
        return measure.formula(self.statistics[measure.metric].sum(axis=0).tolist())

    @cached_property
    def _resampled(self) -> dict[str, Floats]:
        tables = list(self.statistics.values())
        together = resampled_sums(np.hstack(tables), self.resamples, self.seed)
        cuts = np.cumsum([table.shape[1] for table in tables])[:-1]
        sums = dict(zip(self.statistics, np.hsplit(together, cuts), strict=True))
        return {
            name: np.array([*map(MEASURES[name].formula, sums[MEASURES[name].metric].tolist())])
            for name in self.signatures
        }
