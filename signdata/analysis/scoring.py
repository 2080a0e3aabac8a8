"""Scoring files of hypotheses against files of references, or against a data set.

It stands beside `evaluation`, which it imports only for a data set: files alone need no Arrow.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import signdata
from signdata.errors import SigndataError, UsageError, some_of
from signdata.metrics import Scorer
from signdata.metrics.conventions import corpus_of_id
from signdata.metrics.files import (
    Sentence,
    SentenceFile,
    Side,
    Wanted,
    read_sentences,
    read_signing,
)
from signdata.metrics.joining import join, join_by_id, rows_of
from signdata.metrics.leading_ids import hypotheses_with_ids, references_with_ids, with_leading_ids
from signdata.metrics.order import Order, fitted
from signdata.metrics.results import SystemScores
from signdata.metrics.signbleu import ChannelMap, Signing, renamed_tiers
from signdata.metrics.text import unequal_stops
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
    """Score files of output as `signdata score` does, and test each further one against the first.

    Args:
        hypotheses: A file for each system.
        references: Files of references, or one data set.
        scorer: The metrics and their settings.
        selection: Which samples of the data set to score.
        against: What of the data set the references are: `text`, `glosses`, `tiers`, `all-glosses`
            or `all-tiers`. By default, what the metric and the output call for.
        ids_in: Which files have ids, where they leave that in doubt.
        order: The order of lines that have no ids, where they leave that in doubt.

    Returns:
        Each system's scores, by its file's path.
    """
    scorer, selection = scorer or Scorer(), selection or Selection()
    channels_given = bool(scorer.channels)
    paths, sources = [Path(path) for path in hypotheses], [Path(path) for path in references]
    if folder := next(filter(Path.is_dir, paths), None):
        raise UsageError(
            f"{folder} is a folder. Give a file, such as an evaluation's hypotheses.jsonl."
        )
    if len(set(paths)) < len(paths):
        raise UsageError("A file of hypotheses is given twice.")
    glosses = against.endswith("glosses") if against else "wer" in scorer.metrics
    read = partial(_read, scorer=scorer, ids_in=ids_in, glosses=glosses)
    outputs = [read(path, "hypotheses")[0] for path in paths]

    stored = None
    if not any(path.is_dir() for path in sources):
        if selection.criteria() or against not in (None, "text", "glosses"):
            raise UsageError("This --against and the selection options need a data set as --ref.")
        files = [file for path in sources for file in read(path, "references")]
        wanted = _wanted([f if ids_in else references_with_ids(f, outputs) for f in files])
        if wanted.ids and _case_of([row[0] for row in wanted.references]) == "capitals":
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
        stored = References.of(corpus, against or target_of(corpus, scorer, outputs))
        scorer, source = stored.suited(scorer), f"{sources[0]} ({selection.describe()})"
        if selection.split is None and len(corpus.splits) > 1:
            source = f"{sources[0]}, without --split to choose among {some_of(corpus.splits)},"
        wanted = Wanted(source, stored.sentences, stored.corpus.ids, stored.listed_ids())

    outputs = [file if ids_in else hypotheses_with_ids(file, wanted) for file in outputs]
    for file in outputs:
        if not scorer.lowercase and against != "text":  # Copied glosses are a baseline for text.
            _require_one_case(file, wanted)
        if not scorer.lowercase and not scorer.reads_tiers:
            _warn_of_one_lowered_side(file, wanted)
        if not scorer.reads_tiers and not scorer.final_stop:
            _require_equal_stops(file, wanted)
        if scorer.reads_tiers and not channels_given:
            _require_same_tiers(file, wanted, scorer)
        if stored and selection.split is None:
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


def _read(
    path: Path, side: Side, scorer: Scorer, ids_in: IdsIn | None, glosses: bool
) -> list[SentenceFile]:
    if scorer.reads_tiers:
        return read_signing(path, side)
    has_ids = ids_in in ("both", side[:3])
    plain = ids_in is not None and not has_ids
    file = read_sentences(path, side, glosses=glosses, plain=plain)
    return [with_leading_ids(file) if has_ids and file.ids is None else file]


def _wanted(files: Sequence[SentenceFile]) -> Wanted:
    """Each row's references. A blank line, or an absent id, means that this file has none."""
    if not any(any(file.sentences) for file in files):
        raise SigndataError(f"There is no sentence in {some_of({file.path for file in files})}.")
    first = files[0]
    ids: list[str] | None = None
    columns: list[Sequence[Sentence | None]]
    if all(file.ids for file in files):
        ids = []
        for names in (file.ids or [] for file in files):
            ids += [
                name for name, row in zip(names, rows_of(names, ids), strict=True) if row is None
            ]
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


def _case_of(sentences: Sequence[Sentence]) -> Literal["capitals", "lower case"] | None:
    """Glosses are in capitals, but for a prefix here and there. None if there is no one case."""
    text = "".join(
        each for each in sentences[:: len(sentences) // 300 + 1] if isinstance(each, str)
    )
    upper, lower = sum(map(str.isupper, text)), sum(map(str.islower, text))
    if 4 * (upper + lower) < len(text):
        return None
    return "capitals" if upper > 4 * lower else "lower case" if lower and not upper else None


def _require_one_case(file: SentenceFile, wanted: Wanted) -> None:
    sides = file.sentences, [row[0] for row in wanted.references]
    own, theirs = map(_case_of, sides)
    if not own or not theirs or own == theirs:
        return
    written, known = ({*" ".join(map(str, side)).lower().split()} for side in sides)
    if 4 * len(written & known) > len(written):
        raise SigndataError(
            f"{file.path} is in {own} and {wanted.source} in {theirs}, so no word could be right. "
            "Give --lowercase, or check that one is not glosses and the other text."
        )


def _warn_of_one_lowered_side(file: SentenceFile, wanted: Wanted) -> None:
    """Scoring with case is a convention too, so this is no error."""
    sides = file.sentences, [row[0] for row in wanted.references]
    names = file.path, wanted.source
    for lowered, other in ((0, 1), (1, 0)):
        cased = sum(str(each) != str(each).lower() for each in sides[other] if each)
        if _case_of(sides[lowered]) == "lower case" and 2 * cased > len(sides[other]):
            log.warning(
                "%s is all in lower case and %s has capitals, so each word with a capital counts "
                "as wrong. --lowercase ignores case.",
                names[lowered],
                names[other],
            )


def _require_equal_stops(file: SentenceFile, wanted: Wanted) -> None:
    sides = file.sentences, [row[0] for row in wanted.references]
    own, theirs = ([str(each).strip() for each in side if each] for side in sides)
    if own and (advice := unequal_stops(own, theirs)):
        raise SigndataError(f"{file.path}, against {wanted.source}: {advice}")


def _require_same_tiers(file: SentenceFile, wanted: Wanted, scorer: Scorer) -> None:
    """Where each side has a tier that the other lacks, they may be one tier under two names."""
    sides = file.sentences, [each for row in wanted.references for each in row]
    own, theirs = ([each for each in side if isinstance(each, Signing)] for side in sides)
    if pairs := renamed_tiers(own, theirs, ChannelMap.parse(scorer.channels)):
        extra, lacking = pairs[0]
        raise SigndataError(
            f"The tier {extra} of {file.path} and the tier {lacking} of {wanted.source} share no "
            "channel, but have glosses in common. Name every channel with --channel. If the two "
            f"names mean one tier, write --channel {lacking}={extra}."
        )


def _require_every_split(file: SentenceFile, wanted: Wanted, splits: Sequence[str]) -> None:
    """Output for the test split alone must not be scored as failing all the others."""
    if file.ids is None or wanted.ids is None:
        return
    joined = join_by_id(file, wanted.ids, wanted.source)
    held = {split for split, each in zip(splits, joined.sentences, strict=True) if each is not None}
    if lacking := sorted({*splits} - held):
        choice = " ".join(f"--split {split}" for split in sorted(held))
        raise SigndataError(
            f"{file.path} has no id of the split {some_of(lacking)}. Give {choice}."
        )
