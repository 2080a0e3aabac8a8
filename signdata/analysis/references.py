"""A data set's rows as references for scoring, and the signature that names those rows."""

import logging
from collections import defaultdict
from dataclasses import dataclass

import pyarrow as pa

from signdata.errors import SigndataError, UsageError
from signdata.metrics import DataSignature
from signdata.metrics.results import digest
from signdata.store import Corpus

log = logging.getLogger(__name__)

TARGETS = ("text", "glosses", "all-glosses")


@dataclass(frozen=True)
class References:
    index: pa.Table
    sentences: list[list[str]]
    signature: DataSignature

    @property
    def language(self) -> str | None:
        languages = self.index["language"].unique().to_pylist()
        return languages[0] if len(languages) == 1 else None


def references_of(corpus: Corpus, target: str = "text", input: str | None = None) -> References:
    """The rows that have the target, in the corpus's order.

    `all-glosses` gives a row the glosses of every selected row with its text: the several
    references of one-to-many data. `input` is what the system read, and decides the timing named.
    """
    if target not in TARGETS:
        raise UsageError(f"Cannot score against {target!r}. Choose from {', '.join(TARGETS)}.")
    texts = [text or "" for text in corpus.index["text"].to_pylist()]
    own = texts
    if target != "text":
        own = [" ".join(glosses or ()) for glosses in corpus.index["glosses"].to_pylist()]
    rows = [row for row, sentence in enumerate(own) if sentence]
    where = f"{corpus.path} ({corpus.selection.describe()})"
    missing = target.removeprefix("all-")
    if not rows:
        raise SigndataError(f"No sample in {where} has {missing} to score against.")
    if len(rows) < len(own):
        log.warning(
            "Not scored, for want of %s: %d samples in %s.", missing, len(own) - len(rows), where
        )

    sentences = [[own[row]] for row in rows]
    if target == "all-glosses":
        translations: defaultdict[str, dict[str, None]] = defaultdict(dict)
        for row in rows:
            translations[texts[row]][own[row]] = None
        sentences = [list(translations[texts[row]]) if texts[row] else [own[row]] for row in rows]
    index = corpus.index.take(rows)
    if input == "keypoints":
        timing = corpus.track().column("timing").take(rows)
        index = index.drop_columns("keypoint_timing").append_column("keypoint_timing", timing)
    return References(index, sentences, _signature(corpus, index, input))


def _signature(corpus: Corpus, index: pa.Table, input: str | None) -> DataSignature:
    columns = {
        None: ["video_timing", "keypoint_timing"],
        "keypoints": ["keypoint_timing"],
        "glosses": [],
    }.get(input, ["video_timing"])
    timings = {
        timing for name in columns for timing in index[name].drop_null().unique().to_pylist()
    }
    return DataSignature(
        corpus=corpus.manifest.corpus.name,
        timing="+".join(sorted(timings)) or "n/a",
        selection=";".join([*corpus.manifest.selections, corpus.selection.describe()]),
        rows=len(index),
        ids=digest(index["id"].to_pylist()),
    )
