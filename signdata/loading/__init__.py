"""Shuffled, padded batches from a data set's shards, for any PyTorch model."""

from signdata.extras import require

require("train", "torch")

from signdata.loading.batches import (  # noqa: E402
    Batch,
    FrameBatchSampler,
    Item,
    collate,
)
from signdata.loading.dataset import Counts, SignDataset  # noqa: E402
from signdata.loading.inputs import GlossVocabulary  # noqa: E402
from signdata.loading.loader import make_loader  # noqa: E402
from signdata.loading.targets import (  # noqa: E402
    Column,
    FrameLabels,
    Glosses,
    Target,
    Texts,
    TierTokens,
)
from signdata.loading.tier_tokens import tiers_to_tokens, tokens_to_tiers  # noqa: E402
from signdata.loading.video import VideoAugmentation  # noqa: E402
from signdata.pose.timing import resample_frames  # noqa: E402

__all__ = [
    "Batch",
    "Column",
    "Counts",
    "FrameBatchSampler",
    "FrameLabels",
    "GlossVocabulary",
    "Glosses",
    "Item",
    "SignDataset",
    "Target",
    "Texts",
    "TierTokens",
    "VideoAugmentation",
    "collate",
    "make_loader",
    "resample_frames",
    "tiers_to_tokens",
    "tokens_to_tiers",
]
