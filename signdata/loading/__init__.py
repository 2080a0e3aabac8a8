"""Shuffled, padded batches from a data set's shards, for any PyTorch model."""

from signdata.extras import require

require("train", "torch")

from signdata.loading.batches import FrameBatchSampler  # noqa: E402
from signdata.loading.collation import Batch, Item, collate  # noqa: E402
from signdata.loading.dataset import Counts, SignDataset, make_loader  # noqa: E402
from signdata.loading.rates import resample_frames  # noqa: E402
from signdata.loading.vocabulary import GlossVocabulary  # noqa: E402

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
