"""What held-out samples have in common with the rest: signers, recordings, sentences, words."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from signdata.store import Corpus
from signdata.store.layout import MANIFEST
from signdata.store.manifests import damaged


@dataclass(frozen=True)
class Shared:
    """The values that stand in several splits, and each split's samples that have one of them."""

    splits_of: dict[str, list[str]]
    samples: dict[str, int]


@dataclass(frozen=True)
class OutOfVocabulary:
    """Running and distinct words of a split, and how many of each training never shows."""

    tokens: int
    unseen_tokens: int
    types: int
    unseen_types: int

    @property
    def rate(self) -> float:
        return self.unseen_tokens / self.tokens


def source_recordings(corpus: Corpus) -> pa.ChunkedArray:
    """The video each sample was cut from, even where only its clip, or no video, was converted."""
    recordings = corpus.column("recording")
    if (pattern := corpus.manifest.corpus.source_pattern) is None:
        return recordings
    try:
        named = pc.struct_field(pc.extract_regex(corpus.column("id"), pattern), "source")
    except pa.ArrowInvalid as error:
        raise damaged(corpus.path / MANIFEST, error) from None
    return pc.coalesce(named, recordings)


def shared_between_splits(values: pa.ChunkedArray, splits: pa.ChunkedArray) -> Shared | None:
    """None if no sample has a value. `unassigned` is no split to share anything with."""
    known = pa.table({"value": values, "split": splits}).drop_null()
    if not len(known):
        return None
    known = known.filter(pc.not_equal(known["split"], "unassigned"))
    grouped = known.group_by("value").aggregate([("split", "distinct")])
    several = grouped.filter(pc.greater(pc.list_value_length(grouped["split_distinct"]), 1))
    affected = known["split"].filter(pc.is_in(known["value"], several["value"].combine_chunks()))
    shared = several.sort_by("value").to_pylist()
    return Shared(
        splits_of={row["value"]: sorted(row["split_distinct"]) for row in shared},
        samples={row["values"]: row["counts"] for row in affected.value_counts().to_pylist()},
    )


def out_of_vocabulary(sentences: pa.ChunkedArray, vocabulary: pa.Array) -> OutOfVocabulary | None:
    """`sentences` are lists of words. None if either side has no word."""
    tokens = pc.list_flatten(sentences)
    if not len(tokens) or not len(vocabulary):
        return None
    unseen = tokens.filter(pc.invert(pc.is_in(tokens, vocabulary)))
    return OutOfVocabulary(len(tokens), len(unseen), len(tokens.unique()), len(unseen.unique()))
