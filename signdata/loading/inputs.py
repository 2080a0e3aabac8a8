"""The three kinds of model input, behind one interface."""

from typing import Any, Protocol

import numpy as np
import pyarrow.compute as pc
from numpy.random import Generator
from numpy.typing import NDArray

from signdata.errors import UsageError, some_of
from signdata.loading.rates import resample_frames
from signdata.loading.vocabulary import GlossVocabulary
from signdata.pose import Augmentation, KeypointPipeline
from signdata.store import Corpus


class Input(Protocol):
    """One corpus's input. `frames` and `rates` cover its rows, with 0 and NaN where unknown."""

    width: int
    frames: NDArray[np.int64]
    rates: NDArray[np.float64]

    def read(self, row: int, fps: float | None, seed: tuple[int, ...]) -> NDArray[Any]: ...


class FeatureInput:
    def __init__(self, corpus: Corpus, name: str) -> None:
        if name not in corpus.feature_names:
            choices = some_of([*corpus.feature_names, "keypoints", "glosses"], most=20)
            raise UsageError(
                f"{corpus.path} has no input called {name!r}; choose from {choices}. "
                "`signdata features extract` and `signdata features import` add features."
            )
        self.features = features = corpus.features(name)
        self.width = features.info.width
        self.frames = np.asarray(features.frame_counts, dtype=np.int64)
        self.rates = np.full(len(corpus), features.info.fps or np.nan)

    def read(self, row: int, fps: float | None, seed: tuple[int, ...]) -> NDArray[Any]:
        return resample_frames(self.features[row], self.rates[row], fps)


class KeypointInput:
    def __init__(
        self, corpus: Corpus, pipeline: KeypointPipeline, augment: Augmentation | None
    ) -> None:
        self.corpus, self.pipeline, self.augment = corpus, pipeline, augment
        self.width = pipeline.width(corpus.manifest.skeleton)
        self.frames = corpus.index["keypoint_frames"].fill_null(0).to_numpy().astype(np.int64)
        self.rates = corpus.index["keypoint_fps"].to_numpy().astype(np.float64)

    def read(self, row: int, fps: float | None, seed: tuple[int, ...]) -> NDArray[Any]:
        keypoints = self.corpus.keypoints(row)
        assert keypoints is not None  # rows without frames are never read
        rng: Generator | None = np.random.default_rng(seed) if self.augment else None
        return self.pipeline(keypoints, fps, self.augment, rng)


class GlossInput:
    width = 0

    def __init__(self, corpus: Corpus, vocabulary: GlossVocabulary) -> None:
        self.glosses, self.vocabulary = corpus.index["glosses"], vocabulary
        self.frames = pc.list_value_length(self.glosses).fill_null(0).to_numpy().astype(np.int64)
        self.rates = np.full(len(corpus), np.nan)

    def read(self, row: int, fps: float | None, seed: tuple[int, ...]) -> NDArray[Any]:
        return np.array(self.vocabulary.encode(self.glosses[row].as_py()), dtype=np.int64)
