"""Scoring files of hypotheses against files of references, or against a data set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import signdata
from signdata.errors import UsageError, some_of
from signdata.metrics import Scorer, Scores
from signdata.metrics.files import read_references, read_systems
from signdata.selection import Selection


def score_files(
    hypotheses: Sequence[Path],
    references: Sequence[Path],
    scorer: Scorer | None = None,
    selection: Selection | None = None,
    against: str = "text",
) -> dict[str, Scores]:
    """Against a data set, the lines follow the order of its selected samples."""
    scorer, selection = scorer or Scorer(), selection or Selection()
    if not any(path.is_dir() for path in references):
        if selection.criteria() or against != "text":
            raise UsageError("--against and the selection options need a data set as --ref.")
        rows = read_references(references)
        return scorer.compare(read_systems(hypotheses, len(rows), references[0]), rows)
    if len(references) > 1:
        raise UsageError("Give either one data set or files of references as --ref.")

    from signdata.analysis.references import references_of  # files alone need no Arrow

    corpus = signdata.open(references[0], selection)
    wanted = references_of(corpus, against)
    if against == "text":
        scorer = replace(scorer, language=scorer.language or wanted.language)
    else:
        scorer = replace(scorer, tokenize=scorer.tokenize or "none")
    source = f"{references[0]} ({selection.describe()})"
    if selection.split is None and len(corpus.splits) > 1:
        source = f"{references[0]}, without --split to choose among {some_of(corpus.splits)},"
    systems = read_systems(hypotheses, len(wanted.sentences), source)
    return scorer.compare(systems, wanted.sentences, wanted.signature)
