"""`evaluate`: translate a split, and score it against the source's own sentences."""

from __future__ import annotations

import json
import logging
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import xxhash

from signdata import atomic, store
from signdata.analysis.evaluation import Evaluation, evaluate_translations
from signdata.errors import SigndataError, some_of
from signdata.metrics import Scorer
from signdata.selection import Selection
from signdata.store import Corpus
from signdata.translation.run import Run
from signdata.translation.translator import Translator
from signdata.translation.vocabulary import normalise

log = logging.getLogger(__name__)


def evaluate(
    run: Translator | Run | str | os.PathLike[str],
    dataset: Corpus | str | Path,
    split: str | None = None,
    *,
    selection: Selection | None = None,
    scorer: Scorer | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Evaluation:
    """Scores the test split unless another is selected. Give a `Translator` to set the search.

    The hypotheses, scores and plot go to `out`, by default `evaluations/<data set>-<split>`
    in the run.
    """
    corpus = _selected(dataset, split, selection)
    translator = run if isinstance(run, Translator) else Translator(run)
    config = translator.run.config
    evaluation = evaluate_translations(
        corpus,
        {translation.id: translation.text for translation in translator.translate(corpus)},
        normalise=partial(normalise, lowercase=config.text.lowercase),
        normalisation="NFC, lower-cased" if config.text.lowercase else "NFC",
        training_texts=translator.run.training_texts(),
        scorer=scorer,
        input=config.input.name,
    )
    name = _name(corpus) + ("-ensemble" if translator.ensemble else "")
    folder = Path(out) if out else translator.run.path / "evaluations" / name
    evaluation.write(folder)
    rows = zip(evaluation.ids, evaluation.hypotheses, evaluation.references, strict=True)
    lines = (
        json.dumps({"id": id, "hypothesis": hypothesis, "reference": reference}, ensure_ascii=False)
        for id, hypothesis, reference in rows
    )
    atomic.write_text(folder / "hypotheses.jsonl", "".join(f"{line}\n" for line in lines))
    log.info("The hypotheses and scores are in %s", folder)
    return evaluation


def _selected(
    dataset: Corpus | str | Path, split: str | None, selection: Selection | None
) -> Corpus:
    whole = (dataset if isinstance(dataset, Corpus) else store.open(dataset)).select(selection)
    if split is None and whole.selection.split is None:
        if "test" not in whole.splits:
            raise SigndataError(
                f"{whole.path} has no test sample; it has {some_of(whole.splits)}. "
                "Choose with --split, or make a test split with `signdata split`."
            )
        split = "test"
    return whole.select(split=split)


def _name(corpus: Corpus) -> str:
    """A narrower selection gets a folder of its own, and leaves the whole split's in place."""
    name = f"{corpus.path.resolve().name}-{'+'.join(corpus.splits)}"
    if replace(corpus.selection, split=None).criteria():
        return f"{name}-{xxhash.xxh32_hexdigest(corpus.rows.tobytes())}"
    return name
