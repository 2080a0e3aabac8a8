"""What each sample's tiers hold, as a few numbers for the index."""

from functools import lru_cache
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from signdata.schema import Gloss, GlossKind


def _numbers(array: pa.Array) -> NDArray[Any]:
    return np.asarray(array.to_numpy(zero_copy_only=False))


@lru_cache(maxsize=1 << 16)
def _productive(label: str) -> bool:
    return Gloss.parse(label).productive


def _owners(lists: pa.Array) -> NDArray[np.int64]:
    """For each item of the flattened lists, the position of its list."""
    return np.repeat(np.arange(len(lists)), _numbers(lists.value_lengths()))


def tier_counts(chunks: list[pa.Array]) -> dict[str, pa.Array]:
    """From a shard's `tiers` column, the columns `tier_use` and `sign_counts`."""
    tiers = pa.concat_arrays(chunks)
    each_tier = tiers.flatten()
    lists = each_tier.field("annotations")
    annotations, tier_of = lists.flatten(), _owners(lists)
    seconds = _numbers(pc.subtract(annotations.field("end"), annotations.field("start")))
    use = {
        "name": each_tier.field("name"),
        "annotations": lists.value_lengths(),
        "seconds": pa.array(np.bincount(tier_of, seconds, len(lists)), pa.float32()),
    }
    rows = pa.StructArray.from_arrays(list(use.values()), list(use))
    offsets = np.cumsum([0, *_numbers(tiers.value_lengths())], dtype=np.int32)
    return {
        "tier_use": pa.ListArray.from_arrays(offsets, rows),
        "sign_counts": _sign_counts(annotations, _owners(tiers)[tier_of], len(tiers)),
    }


def _sign_counts(annotations: pa.Array, sample_of: NDArray[np.int64], samples: int) -> pa.Array:
    """A sign that stands on both hands' tiers, with one start and one label, counts once."""
    labels = annotations.field("label").dictionary_encode()
    label_of = _numbers(labels.indices)
    signs = np.flatnonzero(_numbers(annotations.field("kind").is_valid()))
    keys = [key[signs] for key in (label_of, _numbers(annotations.field("start")), sample_of)]
    order = np.lexsort(keys)
    first = np.ones(len(signs), np.bool_)
    first[1:] = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    signs = signs[order[first]]

    kinds = annotations.field("kind").take(signs)
    traits = {kind: _numbers(pc.equal(kinds, kind)) for kind in get_args(GlossKind)}
    productive = list(map(_productive, labels.dictionary.to_pylist()))
    traits["productive"] = traits["type"] & np.array(productive, np.bool_)[label_of[signs]]
    traits["two_handed"] = _numbers(annotations.field("two_handed"))[signs]
    counts = [np.bincount(sample_of[signs][has], minlength=samples) for has in traits.values()]
    return pa.StructArray.from_arrays([count.astype(np.int32) for count in counts], list(traits))
