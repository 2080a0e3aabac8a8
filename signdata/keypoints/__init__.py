"""Tracks of keypoints for a data set, and keypoints for single videos."""

from pathlib import Path

from signdata.extraction.keypoints.estimator import (
    KeypointSettings,
    MediaPipeExtractor,
    PoseEstimator,
)
from signdata.extraction.keypoints.skeleton import MEDIAPIPE_543
from signdata.extraction.pipeline import extract
from signdata.extraction.storing import StreamSummary
from signdata.jobs import Engine
from signdata.keypoints.importing import import_keypoints
from signdata.keypoints.triangulating import triangulate_keypoints
from signdata.selection import Selection

__all__ = [
    "MEDIAPIPE_543",
    "KeypointSettings",
    "PoseEstimator",
    "extract_keypoints",
    "import_keypoints",
    "triangulate_keypoints",
]


def extract_keypoints(
    dataset: str | Path,
    settings: KeypointSettings | None = None,
    name: str | None = None,
    selection: Selection | None = None,
    engine: Engine | None = None,
    weights: str | Path | None = None,
) -> StreamSummary:
    """Give the selected samples a track of 2D keypoints. Those that have it are left alone."""
    extractor = MediaPipeExtractor(settings or KeypointSettings(), weights)
    return extract(dataset, extractor, name, selection, engine)
