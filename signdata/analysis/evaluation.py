"""A system's scores on a data set: overall, by group, and beside a system that sees nothing."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import pyarrow.compute as pc

from signdata.analysis.references import references_of
from signdata.analysis.sentences import sentence_keys, unspaced
from signdata.atomic import write_text
from signdata.extras import install_line, installed
from signdata.metrics import Scorer, Scores
from signdata.metrics.floor import best_constant_sentence
from signdata.metrics.results import digest
from signdata.metrics.text import one_line
from signdata.store import Corpus

log = logging.getLogger(__name__)

Key = TypeVar("Key", int, str)

_LENGTH_STEP = 10
_LENGTH_GROUPS = 6


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    by_length: dict[str, Scores]
    """By the reference's number of words."""
    by_signer: dict[str, Scores]
    unseen: Scores | None
    """On the sentences that training did not hold; None if there are none, or that is unknown."""
    floor: Scores | None
    floor_sentence: str | None
    normalisation: str
    untranslated: int
    ids: list[str]
    hypotheses: list[str]
    references: list[str]

    def to_json(self) -> dict[str, Any]:
        floor = self.floor and {"sentence": self.floor_sentence, **self.floor.to_json()}
        return {
            **self.scores.to_json(),
            "normalisation": self.normalisation,
            "untranslated": self.untranslated,
            "floor": floor,
            "unseen": self.unseen and self.unseen.to_json(),
            "by_length": {name: scores.to_json() for name, scores in self.by_length.items()},
            "by_signer": {name: scores.to_json() for name, scores in self.by_signer.items()},
        }

    def write(self, folder: str | Path) -> None:
        """The text files are normalised and line up, so `signdata score` repeats the result."""
        folder = Path(folder)
        for name in ("ids", "hypotheses", "references"):
            write_text(folder / f"{name}.txt", "".join(f"{line}\n" for line in getattr(self, name)))
        document = json.dumps(self.to_json(), ensure_ascii=False, indent=2)
        write_text(folder / "scores.json", document + "\n")
        if installed("matplotlib"):
            from signdata.analysis.length_plot import plot_by_length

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
) -> Evaluation:
    """Score every row of `corpus` that has a text; `hypotheses` go by id.

    A row with no hypothesis is scored as an empty one, so skipping hard rows gains nothing.
    `normalise` is applied to both sides, and `normalisation` names it in the result.
    """

    def clean(text: str) -> str:
        return one_line(normalise(text) if normalise else text)

    wanted = references_of(corpus, input=input)
    scorer = scorer or Scorer()
    scorer = replace(scorer, language=scorer.language or wanted.language)
    ids = wanted.index["id"].to_pylist()
    references = [clean(row[0]) for row in wanted.sentences]
    outputs = [clean(hypotheses.get(id, "")) for id in ids]
    if untranslated := sum(id not in hypotheses for id in ids):
        log.warning(
            "%d of %d samples have no translation and score as empty.", untranslated, len(ids)
        )
    tally = scorer.tally(outputs, references)

    def scores_of(rows: list[int], name: str) -> Scores:
        selection = f"{wanted.signature.selection};{name}"
        data = replace(wanted.signature, selection=selection, ids=digest(ids[row] for row in rows))
        return tally.subset(rows).scores(data)

    unseen = floor = floor_sentence = None
    if training := [clean(text) for text in training_texts or () if text]:
        asked, trained = (unspaced(sentence_keys(texts)) for texts in (references, training))
        seen = pc.is_in(asked, trained).to_pylist()
        if rows := [row for row, known in enumerate(seen) if not known]:
            unseen = scores_of(rows, "unseen")
        floor_sentence = best_constant_sentence(training, scorer)
        floor = scorer.score([floor_sentence] * len(ids), references, wanted.signature)

    lengths = _rows_by(_length_group(reference) for reference in references)
    by_length = {_length_label(group): rows for group, rows in lengths.items()}
    by_signer = _rows_by(wanted.index["signer"].to_pylist())
    return Evaluation(
        scores=tally.scores(wanted.signature),
        by_length={name: scores_of(rows, f"words={name}") for name, rows in by_length.items()},
        by_signer={name: scores_of(rows, f"signer={name}") for name, rows in by_signer.items()},
        unseen=unseen,
        floor=floor,
        floor_sentence=floor_sentence,
        normalisation=normalisation or ("custom" if normalise else "none"),
        untranslated=untranslated,
        ids=ids,
        hypotheses=outputs,
        references=references,
    )


def _rows_by(keys: Iterable[Key | None]) -> dict[Key, list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        if key is not None:
            rows[key].append(row)
    return dict(sorted(rows.items()))


def _length_group(sentence: str) -> int:
    return min(max(len(sentence.split()) - 1, 0) // _LENGTH_STEP, _LENGTH_GROUPS - 1)


def _length_label(group: int) -> str:
    shortest = group * _LENGTH_STEP + 1
    last = group == _LENGTH_GROUPS - 1
    return f"{shortest}+" if last else f"{shortest}-{shortest + _LENGTH_STEP - 1}"
