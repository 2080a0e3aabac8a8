"""Scoring translations of a data set, and the folder that keeps the result."""

import json
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from signdata.analysis.evaluation.references import References
from signdata.atomic import write_text
from signdata.extras import install_line, installed
from signdata.metrics import Scorer, Scores
from signdata.metrics.floor import best_constant_sentence
from signdata.metrics.results import SystemScores
from signdata.metrics.text import one_line
from signdata.store import Corpus
from signdata.store.evaluation_folders import ROWS_FILE

log = logging.getLogger(__name__)

FILES = ("ids.txt", "hypotheses.txt", "references.txt", ROWS_FILE, "scores.json")


@dataclass(frozen=True, kw_only=True)
class Evaluation(SystemScores):
    """A system's scores, those of one constant sentence, and the rows as they were scored."""

    floor: Scores | None
    floor_sentence: str | None
    copies: list[str]
    """The ids whose footage training held under another id."""
    without_copies: Scores | None
    normalisation: str
    ids: list[str]
    hypotheses: list[str]
    references: list[str]

    def to_json(self) -> dict[str, Any]:
        floor = self.floor and {"sentence": self.floor_sentence, **self.floor.to_json()}
        return super().to_json() | {
            "normalisation": self.normalisation,
            "floor": floor,
            "copies": self.copies,
            "without_copies": self.without_copies and self.without_copies.to_json(),
        }

    def write(self, folder: str | Path) -> None:
        """The rows are normalised, so `signdata score` repeats the result from these files."""
        folder, columns = Path(folder), (self.ids, self.hypotheses, self.references)
        rows = (
            json.dumps({"id": id, "hypothesis": own, "reference": wanted}, ensure_ascii=False)
            for id, own, wanted in zip(*columns, strict=True)
        )
        scores = json.dumps(self.to_json(), ensure_ascii=False, indent=2)
        for name, lines in zip(FILES, (*columns, rows, [scores]), strict=True):
            write_text(folder / name, "".join(f"{line}\n" for line in lines))
        if installed("matplotlib"):
            from signdata.analysis.evaluation.length_plot import plot_by_length

            plot_by_length(self.by_length, folder / "by_length.png")
        else:
            log.warning("The plot by length needs matplotlib: %s", install_line("plots"))


def evaluate_translations(
    corpus: Corpus,
    hypotheses: Mapping[str, str],
    *,
    normalise: Callable[[str], str] | None = None,
    normalisation: str | None = None,
    training_texts: Iterable[str] | None = None,
    scorer: Scorer | None = None,
    input: str | None = None,
    copies: Collection[str] = (),
) -> Evaluation:
    """Score every row of `corpus` that has a text; `hypotheses` go by id.

    A row with no hypothesis is scored as an empty one, so skipping hard rows gains nothing.
    `normalise` is applied to both sides, and `normalisation` names it in the result.
    `copies` are ids to score without as well.
    """

    def clean(text: object) -> str:
        return one_line(normalise(str(text)) if normalise else str(text))

    wanted = References.of(corpus, input=input)
    scorer, ids = wanted.suited(scorer or Scorer()), wanted.corpus.ids
    references = [clean(row[0]) for row in wanted.sentences]
    outputs = [clean(hypotheses.get(id) or "") for id in ids]
    if missing := [id for id in ids if id not in hypotheses]:
        log.warning(
            "%d of %d samples have no translation and score as empty.", len(missing), len(ids)
        )

    floor = floor_sentence = None
    if training := [text for text in training_texts or () if text]:
        floor_sentence = best_constant_sentence(list(map(clean, training)), scorer)
        floor = scorer.score([floor_sentence] * len(ids), references, wanted.signature)
    tally = scorer.tally(outputs, references)
    own = [row for row, id in enumerate(ids) if id not in copies]
    scores = wanted.scores(tally, training)
    return Evaluation(
        **vars(replace(scores, missing=missing, surplus=sorted(hypotheses.keys() - {*ids}))),
        copies=sorted(copies),
        without_copies=wanted.scores_of(tally, own, "no copies") if copies and own else None,
        floor=floor,
        floor_sentence=floor_sentence,
        normalisation=normalisation or ("custom" if normalise else "none"),
        ids=ids,
        hypotheses=outputs,
        references=references,
    )
