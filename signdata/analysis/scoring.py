"""Scoring files of hypotheses against files of references, or against a data set.

It stands beside `evaluation`, which it imports only for a data set: files alone need no Arrow.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import signdata
from signdata.errors import SigndataError, UsageError, some_of
from signdata.metrics import Scorer
from signdata.metrics.conventions import corpus_of_id
from signdata.metrics.files import Sentence, SentenceFile, Side, read_sentences, read_signing
from signdata.metrics.joining import (
    Joined,
    Order,
    Wanted,
    fitted,
    hypotheses_with_ids,
    join,
    join_by_id,
    references_with_ids,
    with_leading_ids,
)
from signdata.metrics.results import SystemScores
from signdata.selection import Selection

log = logging.getLogger(__name__)

IdsIn = Literal["hyp", "ref", "both", "none"]


def score_files(
    hypotheses: Sequence[str | Path],
    references: Sequence[str | Path],
    scorer: Scorer | None = None,
    selection: Selection | None = None,
    against: str | None = None,
    *,
    ids_in: IdsIn | None = None,
    order: Order | None = None,
) -> dict[str, SystemScores]:
    """Score each file of hypotheses, and test each further one against the first.

    Rows with ids are joined by id. `ids_in` says which files have them, and `order` in which order
    the lines of a file without are; both are needed only where the files leave a doubt.
    """
    scorer, selection = scorer or Scorer(), selection or Selection()
    paths, sources = [Path(path) for path in hypotheses], [Path(path) for path in references]
    if len(set(paths)) < len(paths):
        raise UsageError("A file of hypotheses is given twice.")
    outputs = [_read(path, "hypotheses", scorer, ids_in)[0] for path in paths]

    stored = None
    if not any(path.is_dir() for path in sources):
        if selection.criteria() or against not in (None, "text"):
            raise UsageError("--against and the selection options need a data set as --ref.")
        files = [file for path in sources for file in _read(path, "references", scorer, ids_in)]
        wanted = _wanted([f if ids_in else references_with_ids(f, outputs) for f in files])
        if wanted.ids and "wer" in scorer.metrics and _are_glosses(wanted):
            scorer = scorer.for_glosses_of(corpus_of_id(wanted.ids[0]))
    elif len(sources) > 1:
        raise UsageError("Give either one data set or files of references as --ref.")
    else:
        from signdata.analysis.evaluation.references import References, target_of

        corpus = signdata.open(sources[0], selection)
        corpus.require_samples()
        if against and against.endswith("tiers") != scorer.reads_tiers:
            raise UsageError(
                "--metric signbleu is scored --against tiers or all-tiers, and only it."
            )
        stored = References.of(corpus, against or target_of(corpus, scorer, outputs[0].sentences))
        scorer, source = stored.suited(scorer), f"{sources[0]} ({selection.describe()})"
        if selection.split is None and len(corpus.splits) > 1:
            source = f"{sources[0]}, without --split to choose among {some_of(corpus.splits)},"
        wanted = Wanted(source, stored.sentences, stored.corpus.ids, stored.listed_ids())

    outputs = [file if ids_in else hypotheses_with_ids(file, wanted) for file in outputs]
    if stored and selection.split is None:
        for file in outputs:
            _require_every_split(file, wanted, stored.corpus.column("split").to_pylist())
    joined = [join(file, wanted, order) for file in outputs]
    tallies = [
        scorer.tally([s or "" for s in each.sentences], wanted.references) for each in joined
    ]
    systems = {}
    for path, rows, tally in zip(paths, joined, tallies, strict=True):
        baseline = None if tally is tallies[0] else tallies[0]
        if stored:
            scores = stored.scores(tally, stored.training_texts(), baseline)
        else:
            scores = SystemScores(scores=tally.scores(baseline=baseline))
        systems[str(path)] = replace(scores, missing=rows.missing, surplus=rows.surplus)
    return systems


def _read(path: Path, side: Side, scorer: Scorer, ids_in: IdsIn | None) -> list[SentenceFile]:
    if scorer.reads_tiers:
        return read_signing(path, side)
    has_ids = ids_in in ("both", side[:3])
    file = read_sentences(path, side, plain=ids_in is not None and not has_ids)
    return [with_leading_ids(file) if has_ids and file.ids is None else file]


def _wanted(files: Sequence[SentenceFile]) -> Wanted:
    """Each row's references. A blank line, or an absent id, means that this file has none."""
    if not any(any(file.sentences) for file in files):
        raise SigndataError(f"There is no sentence in {some_of({file.path for file in files})}.")
    first, ids = files[0], None
    columns: list[Sequence[Sentence | None]]
    if all(file.ids for file in files):
        ids = list(dict.fromkeys(name for file in files for name in file.ids or ()))
        columns = [join_by_id(file, ids, str(first.path)).sentences for file in files]
    elif any(file.ids for file in files):
        plain = some_of([file.path for file in files if not file.ids])
        raise SigndataError(
            f"Some references have ids, and {plain} has none. Give all of them ids."
        )
    else:
        ends = [max((n for n, s in enumerate(f.sentences, 1) if s != ""), default=0) for f in files]
        longest = files[ends.index(max(ends))]
        columns = [fitted(file, max(ends), longest.path) for file in files]
    rows = [[each for each in row if each] or [""] for row in zip(*columns, strict=True)]
    if blank := [ids[n] if ids else n + 1 for n, row in enumerate(rows) if not row[0]]:
        log.warning("No reference on line %s; output there counts as wrong.", some_of(blank))
    return Wanted(str(first.path), rows, ids)


def _are_glosses(wanted: Wanted) -> bool:
    """PHOENIX writes its glosses in capitals, and its German without any."""
    return not "".join(str(row[0]) for row in wanted.references[:100]).islower()


def _require_every_split(file: SentenceFile, wanted: Wanted, splits: Sequence[str]) -> None:
    """Output for the test split alone must not be scored as failing all the others."""
    if file.ids is None or wanted.ids is None:
        return
    joined: Joined = join_by_id(file, wanted.ids, wanted.source)
    held = {split for split, each in zip(splits, joined.sentences, strict=True) if each is not None}
    if lacking := sorted({*splits} - held):
        choice = " ".join(f"--split {split}" for split in sorted(held))
        raise SigndataError(
            f"{file.path} has no id of the split {some_of(lacking)}. Give {choice}."
        )
