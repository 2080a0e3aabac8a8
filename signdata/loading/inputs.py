"""The three kinds of model input, behind one interface."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator
from numpy.typing import NDArray

from signdata.errors import UsageError, some_of
from signdata.pose import Augmentation, KeypointPipeline
from signdata.pose.timing import resample_frames
from signdata.store import Corpus
from signdata.store.files import ParquetColumns


class GlossVocabulary:
    """Glosses in a fixed order. `GlossVocabulary(saved.glosses)` gives the same numbers again."""

    PAD = 0  # also the blank of CTC
    UNKNOWN = 1
    _RESERVED = ("<pad>", "<unk>")

    def __init__(self, glosses: Iterable[str]) -> None:
        self.glosses = list(dict.fromkeys(glosses))
        self._labels = [*self._RESERVED, *self.glosses]
        self._numbers = {gloss: n for n, gloss in enumerate(self.glosses, len(self._RESERVED))}

    @classmethod
    def build(cls, sequences: Iterable[Iterable[str]]) -> "GlossVocabulary":
        return cls(sorted(set(chain.from_iterable(sequences))))

    def __len__(self) -> int:
        return len(self._labels)

    def encode(self, glosses: Sequence[str]) -> list[int]:
        return [self._numbers.get(gloss, self.UNKNOWN) for gloss in glosses]

    def decode(self, numbers: Iterable[int]) -> list[str]:
        return [self._labels[number] for number in numbers if number != self.PAD]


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
        if features.info.fps is None and (view := features.info.provenance.get("view")):
            self.rates = _video_rates(corpus, view)  # extracted from every frame of that view

    def read(self, row: int, fps: float | None, seed: tuple[int, ...]) -> NDArray[Any]:
        return resample_frames(self.features[row], self.rates[row], fps)


class KeypointInput:
    """With no pipeline, the stored numbers."""

    def __init__(
        self, corpus: Corpus, pipeline: KeypointPipeline | None, augment: Augmentation | None
    ) -> None:
        self.corpus, self.pipeline, self.augment = corpus, pipeline, augment
        skeleton = corpus.manifest.skeleton
        self.width = pipeline.width(skeleton) if pipeline else skeleton.width
        self.frames = corpus.column("keypoint_frames").fill_null(0).to_numpy().astype(np.int64)
        self.rates = corpus.column("keypoint_fps").to_numpy().astype(np.float64)

    def read(self, row: int, fps: float | None, seed: tuple[int, ...]) -> NDArray[Any]:
        if self.pipeline is None:
            stored = self.corpus.folder.samples.frames(
                self.corpus.rows.item(row), "keypoints", self.width
            )
            return resample_frames(stored, self.rates[row], fps)
        keypoints = self.corpus.keypoints(row)
        assert keypoints is not None  # rows without frames are never read
        rng: Generator | None = np.random.default_rng(seed) if self.augment else None
        return self.pipeline(keypoints, fps, self.augment, rng)


class GlossInput:
    width = 0

    def __init__(self, corpus: Corpus, vocabulary: GlossVocabulary) -> None:
        self.glosses, self.vocabulary = corpus.column("glosses"), vocabulary
        self.frames = pc.list_value_length(self.glosses).fill_null(0).to_numpy().astype(np.int64)
        self.rates = np.full(len(corpus), np.nan)

    def read(self, row: int, fps: float | None, seed: tuple[int, ...]) -> NDArray[Any]:
        return np.array(self.vocabulary.encode(self.glosses[row].as_py()), dtype=np.int64)


def _video_rates(corpus: Corpus, view: str) -> NDArray[np.float64]:
    if (video := corpus.folder.video) is None:
        return np.full(len(corpus), np.nan)

    def look_up(table: ParquetColumns, key: str, value: str, wanted: pa.Array) -> pa.Array:
        in_view = pc.equal(table["view"], view)
        return table[value].filter(in_view).take(pc.index_in(wanted, table[key].filter(in_view)))

    names = look_up(video.clips, "id", "recording", corpus.column("id"))
    return np.array(look_up(video.recordings, "name", "fps", names), dtype=np.float64)
