"""What every corpus becomes. No input or output happens here."""

from signdata.schema.gloss import Gloss, GlossKind
from signdata.schema.keypoints import Camera, FloatArray, KeypointKind, Keypoints
from signdata.schema.manifest import (
    FORMAT_VERSION,
    CorpusInfo,
    Manifest,
    Shard,
    StreamInfo,
    StreamKind,
    StreamManifest,
    VideoManifest,
)
from signdata.schema.media import FRONT_VIEW, Clip, Extent, Recording, VideoInfo
from signdata.schema.openpose import OPENPOSE_137
from signdata.schema.sample import Annotation, Person, Repair, Sample
from signdata.schema.skeleton import Part, Skeleton
from signdata.schema.span import Span
from signdata.schema.splits import SPLITS, Split, only_split, split_named
from signdata.schema.tiers import TierFile

__all__ = [
    "FORMAT_VERSION",
    "FRONT_VIEW",
    "OPENPOSE_137",
    "SPLITS",
    "Annotation",
    "Camera",
    "Clip",
    "CorpusInfo",
    "Extent",
    "FloatArray",
    "Gloss",
    "GlossKind",
    "KeypointKind",
    "Keypoints",
    "Manifest",
    "Part",
    "Person",
    "Recording",
    "Repair",
    "Sample",
    "Shard",
    "Skeleton",
    "Span",
    "Split",
    "StreamInfo",
    "StreamKind",
    "StreamManifest",
    "TierFile",
    "VideoInfo",
    "VideoManifest",
    "only_split",
    "split_named",
]
