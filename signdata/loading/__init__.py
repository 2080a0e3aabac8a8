"""Shuffled, padded batches from a data set's shards, for any PyTorch model."""

from signdata.extras import require

require("train", "torch")

from signdata.loading.batches import (  # noqa: E402
    Batch,
    FrameBatchSampler,
    Item,
    collate,
)
from signdata.loading.dataset import Counts, SignDataset, make_loader  # noqa: E402
from signdata.loading.inputs import GlossVocabulary  # noqa: E402
from signdata.pose.timing import resample_frames  # noqa: E402

__all__ = [
    "Batch",
    "Counts",
    "FrameBatchSampler",
    "GlossVocabulary",
    "Item",
    "SignDataset",
    "collate",
    "make_loader",
    "resample_frames",
]
