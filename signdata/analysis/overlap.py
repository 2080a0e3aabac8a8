"""What held-out samples have in common with the rest: signers, recordings, sentences, words."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc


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


def shared_between_splits(index: pa.Table, column: str) -> Shared | None:
    """None if no sample records the column. `unassigned` is no split to share anything with."""
    known = index.select([column, "split"]).drop_null()
    if not len(known):
        return None
    known = known.filter(pc.not_equal(known["split"], "unassigned"))
    splits = known.group_by(column).aggregate([("split", "distinct")])
    several = splits.filter(pc.greater(pc.list_value_length(splits["split_distinct"]), 1))
    affected = known["split"].filter(pc.is_in(known[column], several[column].combine_chunks()))
    values = several.sort_by(column).to_pydict()
    return Shared(
        splits_of=dict(zip(values[column], map(sorted, values["split_distinct"]), strict=True)),
        samples={row["values"]: row["counts"] for row in affected.value_counts().to_pylist()},
    )


def out_of_vocabulary(sentences: pa.ChunkedArray, vocabulary: pa.Array) -> OutOfVocabulary | None:
    """`sentences` are lists of words. None if either side has no word."""
    tokens = pc.list_flatten(sentences)
    if not len(tokens) or not len(vocabulary):
        return None
    unseen = tokens.filter(pc.invert(pc.is_in(tokens, vocabulary)))
    return OutOfVocabulary(len(tokens), len(unseen), len(tokens.unique()), len(unseen.unique()))
