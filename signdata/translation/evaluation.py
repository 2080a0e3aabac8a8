"""`evaluate`: translate a split, and score it against the source's own annotation."""

from __future__ import annotations

import logging
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from signdata import store
from signdata.analysis.evaluation import (
    Evaluation,
    evaluate_glosses,
    evaluate_tiers,
    evaluate_translations,
)
from signdata.analysis.evaluation.translations import FILES
from signdata.atomic import write_text
from signdata.errors import SigndataError, some_of
from signdata.metrics import Scorer
from signdata.selection import Selection
from signdata.store import Corpus
from signdata.store.evaluation_folders import (
    EVALUATIONS,
    ROWS_FILE,
    is_of,
    mark,
    place_digest,
)
from signdata.translation.data.compatibility import with_trained_track
from signdata.translation.decoding import Translation
from signdata.translation.recognition import GLOSS_TIER
from signdata.translation.run import EVALUATED_FILE, Run
from signdata.translation.targets import Output
from signdata.translation.templates import same_language
from signdata.translation.translator import Translator
from signdata.translation.vocabulary import UNKNOWN_LANGUAGE, normalise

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
    """Translate a split of a data set, and score the output against the data set's own.

    Args:
        run: The run or its folder, or a `Translator`, which can set the search.
        dataset: The data set or its folder.
        split: By default `test`, unless the selection names one.
        selection: Narrows the samples, or gives them other splits.
        scorer: The metrics and their settings. By default, those that suit what the run writes.
        out: The folder for the output, the scores and a plot. By default, one under the run's
            `evaluations`.

    Examples:
        >>> evaluation = evaluate("signdata-demo/run", "signdata-demo/phoenix2014t", out="scores")
        >>> evaluation.scores["bleu"].score > 50
        True
    """
    corpus = _selected(dataset, split, selection)
    if out:
        _require_free(Path(out))
    translator = run if isinstance(run, Translator) else Translator(run)
    writer = translator.then or translator
    config, named = writer.run.config, corpus.chosen_track
    if translator.run.record.skeleton:
        corpus = with_trained_track(corpus, translator.run.record)
    _require_same_language(writer, corpus)
    if "train" in corpus.splits:
        log.warning("The train split is among these samples, so this is no held-out score.")
    runs = dict.fromkeys([translator.run, writer.run, *translator.ensemble])
    copies = {id for each in runs for id in _require_held_out(each, corpus)}
    outputs = {each.id: each for each in translator.translate(corpus)}
    texts = writer.run.training_texts()
    if config.target == "text":
        if config.text.lowercase:  # So that the signatures say case:lc.
            scorer = replace(scorer or Scorer(), lowercase=True)
        evaluation = evaluate_translations(
            corpus,
            {id: each.text for id, each in outputs.items()},
            normalise=partial(normalise, lowercase=config.text.lowercase),
            normalisation="NFC, lower-cased" if config.text.lowercase else "NFC",
            training_texts=texts,
            scorer=scorer,
            input=translator.run.config.input.name,
            copies=copies,
        )
    else:
        glosses = translator.run.training_glosses()
        evaluation = score_signing(translator.run, corpus, outputs, scorer, texts, glosses, copies)
    if out:
        folder = Path(out)
    else:
        folder = _folder(translator, corpus, named)
        mark(folder, corpus.path)
    evaluation.write(folder)
    write_text(folder / EVALUATED_FILE, translator.weights_digest)
    log.info("The hypotheses and scores are in %s", folder)
    return evaluation


def score_signing(
    run: Run,
    corpus: Corpus,
    outputs: Mapping[str, Output | Translation],
    scorer: Scorer | None,
    training_texts: Iterable[str] | None = None,
    training_glosses: Iterable[Sequence[str]] | None = None,
    copies: Collection[str] = (),
) -> Evaluation:
    """Of a run that writes glosses or tiers. `outputs` go by id."""
    config = run.config
    options: dict[str, Any] = {"training_texts": training_texts, "scorer": scorer, "copies": copies}
    options["input"] = "text" if config.source == "text" else config.input.name
    if config.target == "tiers":
        tiers = {id: each.tiers or {} for id, each in outputs.items()}
        return evaluate_tiers(corpus, tiers, tiers=config.tiers.names, **options)
    glosses = {
        id: each.tiers[GLOSS_TIER] if each.tiers else each.glosses or []
        for id, each in outputs.items()
    }
    return evaluate_glosses(corpus, glosses, training_glosses=training_glosses, **options)


def _selected(
    dataset: Corpus | str | Path, split: str | None, selection: Selection | None
) -> Corpus:
    whole = (dataset if isinstance(dataset, Corpus) else store.open(dataset)).select(selection)
    whole.require_samples()
    if split is None and whole.selection.split is None:
        if "test" not in whole.splits:
            raise SigndataError(
                f"{whole.path} has no test sample; it has {some_of(whole.splits)}. "
                "Give the --split-file that the run was trained with, or choose with --split."
            )
        split = "test"
    return whole.select(split=split)


def _require_held_out(run: Run, corpus: Corpus) -> list[str]:
    """Give the ids of stray copies. Only the validation split may hold what tuned the run."""
    copies = run.training_samples().require_held_out(
        corpus, f"{run.path} was trained on", "samples"
    )
    others = replace(corpus, rows=corpus.rows[np.array(corpus.column("split")) != "validation"])
    who = f"{run.path} chose its weights by validating on"
    return copies + run.validation_samples().require_held_out(others, who, "samples")


def _require_free(folder: Path) -> None:
    """An earlier evaluation may be replaced, but not the user's own `references.txt`."""
    if folder.is_file():
        raise SigndataError(f"{folder} is a file. Give a new or empty folder instead.")
    earlier = all((folder / name).exists() for name in ("scores.json", ROWS_FILE))
    if not earlier and (taken := [name for name in FILES if (folder / name).exists()]):
        raise SigndataError(
            f"{folder} has {some_of(taken)} already, which would be replaced. Give a new folder."
        )


def _require_same_language(translator: Translator, corpus: Corpus) -> None:
    does = "read" if translator.run.config.source == "text" else "write"
    for language in corpus.column("language").drop_null().unique().to_pylist():
        own = language.lower() or UNKNOWN_LANGUAGE
        written = translator.language_for(own)
        if UNKNOWN_LANGUAGE not in (own, written) and not same_language(own, written):
            raise SigndataError(
                f"{translator.run.path} would {does} {written}, but {corpus.path} has sentences in "
                f"{own}, so a score would mean nothing. `signdata translate` shows its output."
            )


def _search_changes(translator: Translator) -> Iterator[str]:
    """Another search gets a folder of its own too."""
    run = translator.run
    if translator.beams != run.config.search.beams:
        yield f"beams{translator.beams}"
    if translator.length_penalty != run.search.length_penalty:
        yield f"penalty{translator.length_penalty:g}"
    if translator.ensemble:
        partners = sorted(os.fsencode(each.path.resolve()) for each in translator.ensemble)
        yield f"ensemble-{xxhash.xxh32_hexdigest(b' '.join(partners))}"
    if translator.then:
        yield f"then-{xxhash.xxh32_hexdigest(os.fsencode(translator.then.run.path.resolve()))}"


def _folder(translator: Translator, corpus: Corpus, track: str | None) -> Path:
    """A narrower selection, a named track or a second data set of one name gets its own."""
    digest = xxhash.xxh32()

    def named(*suffix: str) -> Path:
        parts = [corpus.path.name, "+".join(corpus.splits), *suffix, *_search_changes(translator)]
        return translator.run.path / EVALUATIONS / "-".join(parts)

    folder = named()
    if replace(corpus.selection, split=None).criteria() or track:
        digest.update(corpus.rows.tobytes() + (track or "").encode())
        folder = named(digest.hexdigest())
    digest.update(place_digest(corpus.path).encode())
    own = named(digest.hexdigest())
    return own if own.exists() or (folder.exists() and not is_of(folder, corpus)) else folder
