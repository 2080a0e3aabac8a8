"""Features, keypoints and glosses as model input, behind the interface that video has too."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Protocol

import numpy as np
import pyarrow.compute as pc
from numpy.random import Generator
from numpy.typing import NDArray

from signdata.errors import UsageError, some_of
from signdata.loading.alignment import (
    Timeline,
    may_vary,
    stream_timeline,
    uneven_timeline,
    video_timeline,
)
from signdata.pose import Augmentation, KeypointPipeline
from signdata.pose.timing import resample_frames
from signdata.schema import FRONT_VIEW
from signdata.store import Corpus, Track


class GlossVocabulary:
    """The numbers of glosses or other labels. 0 is padding and CTC's blank, and 1 is unknown.

    Args:
        glosses: The labels, which get the numbers from 2 on, in this order.

    Attributes:
        glosses: That list. Save it with a model, to make the same vocabulary again.

    Examples:
        >>> vocabulary = GlossVocabulary(["RAIN", "SUN"])
        >>> vocabulary.encode(["SUN", "FOG"])
        [3, 1]
        >>> vocabulary.decode([2, 0, 3])
        ['RAIN', 'SUN']
    """

    PAD = 0  # also the blank of CTC
    UNKNOWN = 1
    _RESERVED = ("<pad>", "<unk>")

    def __init__(self, glosses: Iterable[str]) -> None:
        self.glosses = list(dict.fromkeys(glosses))
        self._labels = [*self._RESERVED, *self.glosses]
        self._numbers = {gloss: n for n, gloss in enumerate(self.glosses, len(self._RESERVED))}

    @classmethod
    def build(cls, sequences: Iterable[Iterable[str]]) -> "GlossVocabulary":
        """The vocabulary of these `sequences` of glosses, in sorted order."""
        return cls(sorted(set(chain.from_iterable(sequences))))

    @classmethod
    def of(cls, corpora: Sequence[Corpus]) -> "GlossVocabulary":
        """The vocabulary of the glosses in these `corpora`, in sorted order."""
        distinct = (pc.list_flatten(corpus.column("glosses")).unique() for corpus in corpora)
        return cls.build(glosses.to_pylist() for glosses in distinct)

    def __len__(self) -> int:
        return len(self._labels)

    def __contains__(self, gloss: str) -> bool:
        return gloss in self._numbers

    def encode(self, glosses: Sequence[str]) -> list[int]:
        """The number of each of the `glosses`."""
        return [self._numbers.get(gloss, self.UNKNOWN) for gloss in glosses]

    def decode(self, numbers: Iterable[int]) -> list[str]:
        """The gloss of each of the `numbers`. Padding and blanks are passed over."""
        return [self._labels[number] for number in numbers if number != self.PAD]


class Input(Protocol):
    """One corpus's input. `frames` and `rates` cover its rows, with 0 and NaN where unknown."""

    width: int
    frames: NDArray[np.int64]
    rates: NDArray[np.float64]

    def take(self, row: int, numbers: NDArray[np.intp], seed: tuple[int, ...]) -> NDArray[Any]:
        """The frames with these ascending numbers."""

    def timeline(self, row: int) -> Timeline:
        """When a row's frames are shown."""

    def uneven(self, row: int) -> Timeline | None:
        """The same, but only if their numbers are no measure of time, since the rate varies."""

    def timings(self) -> list[str | None]:
        """Which of the corpus's segmentations each row follows, where it has several."""

    def whole_rates(self) -> NDArray[np.float64]:
        """Of every sample in the whole data set that has this input, selected or not."""


class FeatureInput:
    def __init__(self, corpus: Corpus, name: str) -> None:
        if name not in corpus.feature_names:
            names = [*corpus.feature_names, *corpus.track_names, "keypoints", "glosses"]
            names += ["video", *corpus.folder.stream_names("copies")]
            raise UsageError(
                f"{corpus.path} has no input called {name!r}; choose from {some_of(names, 20)}. "
                "`signdata features` and `signdata keypoints` add further ones."
            )
        self.features = features = corpus.features(name)
        self.width = features.info.width
        self.frames = np.asarray(features.frame_counts, dtype=np.int64)
        self._rates = np.full(len(corpus.folder.index), features.info.fps or np.nan)
        self._may_vary = np.zeros(len(corpus), np.bool_)
        self._uneven: dict[int, Timeline | None] = {}
        if features.info.fps is None and features.info.views:  # a row for each frame of the video
            counts = corpus.folder.stream("features", name).frame_counts
            self._rates = _rates_in_spans(corpus, features.info.views[0], counts)
            self._may_vary = may_vary(corpus.folder, features.info.views[0])[corpus.rows]
        self.rates = self._rates[corpus.rows]

    def whole_rates(self) -> NDArray[np.float64]:
        stream = self.features.corpus.folder.stream("features", self.features.name)
        return self._rates[stream.frame_counts > 0]

    def read(self, row: int, fps: float | None, seed: tuple[int, ...]) -> NDArray[Any]:
        return resample_frames(self.features[row], self.rates[row], fps)

    def take(self, row: int, numbers: NDArray[np.intp], seed: tuple[int, ...]) -> NDArray[Any]:
        return self.features[row][numbers]

    def uneven(self, row: int) -> Timeline | None:
        if self._may_vary[row] and row not in self._uneven:
            self._uneven[row] = self._read_times(row)
        return self._uneven.get(row)

    def _read_times(self, row: int) -> Timeline | None:
        """Extraction records them. For features that lack the record, the video is asked."""
        corpus, info = self.features.corpus, self.features.info
        stream = corpus.folder.stream("features", self.features.name)
        if details := stream.details[corpus.rows.item(row)].as_py():
            times = json.loads(details).get("times")
            return Timeline.uneven(np.array(times)) if times else None
        return uneven_timeline(corpus.clips(row)[info.views[0]], self.frames[row])

    def timeline(self, row: int) -> Timeline:
        if timeline := self.uneven(row):
            return timeline
        corpus, info = self.features.corpus, self.features.info
        stored = corpus.rows.item(row)
        return stream_timeline(corpus.folder, stored, info, self.frames[row], self.rates[row])

    def timings(self) -> list[str | None]:
        corpus, views = self.features.corpus, self.features.info.views
        return clip_timings(corpus, views[0]) if views else [None] * len(corpus)


def _rates_in_spans(corpus: Corpus, view: str, frames: NDArray[np.int64]) -> NDArray[np.float64]:
    """Where a recording's rate varies, a span has more or fewer frames than its mean gives."""
    starts, ends, counts, means = (
        np.array(corpus.folder.clip_column(name, view), float)
        for name in ("start", "end", "frames", "fps")
    )
    seconds = np.fmin(ends, counts / means) - np.nan_to_num(starts)
    departs = (frames > 0) & (seconds > 0) & (abs(frames - seconds * means) > 1.01)
    return np.asarray(np.divide(frames, seconds, out=means, where=departs))


class KeypointInput:
    """With no pipeline, the stored numbers."""

    def __init__(
        self, track: Track, pipeline: KeypointPipeline | None, augment: Augmentation | None
    ) -> None:
        self.track, self.pipeline, self.augment = track, pipeline, augment
        self.width = pipeline.width(track.skeleton) if pipeline else track.skeleton.width
        self.frames, self.rates = track.frame_counts, track.rates
        # A conversion keeps a row for each frame. A further track was spaced evenly.
        self._may_vary = (self.rates > 0) & (track.info is None)
        if self._may_vary.any():
            self._may_vary &= may_vary(track.folder, FRONT_VIEW)[track.rows]
        self._uneven: dict[int, Timeline | None] = {}

    def whole_rates(self) -> NDArray[np.float64]:
        return replace(self.track, rows=np.arange(len(self.track.folder.index))).rates

    def read(self, row: int, fps: float | None, seed: tuple[int, ...]) -> NDArray[Any]:
        if self.pipeline is None:
            return resample_frames(self.track.stored(row), self.rates[row], fps)
        keypoints = self.track[row]
        assert keypoints is not None  # rows without frames are never read
        rng: Generator | None = np.random.default_rng(seed) if self.augment else None
        return self.pipeline(keypoints, fps, self.augment, rng)

    def take(self, row: int, numbers: NDArray[np.intp], seed: tuple[int, ...]) -> NDArray[Any]:
        return self.read(row, None, seed)[numbers]

    def uneven(self, row: int) -> Timeline | None:
        if self._may_vary[row] and row not in self._uneven:
            clip = self.track.folder.clips(self.track.rows.item(row))[FRONT_VIEW]
            self._uneven[row] = uneven_timeline(clip, self.frames[row])
        return self._uneven.get(row)

    def timeline(self, row: int) -> Timeline:
        track, stored = self.track, self.track.rows.item(row)
        return stream_timeline(track.folder, stored, track.info, self.frames[row], self.rates[row])

    def timings(self) -> list[str | None]:
        return list(self.track.column("timing").to_pylist())


class GlossInput:
    width = 0

    def __init__(self, corpus: Corpus, vocabulary: GlossVocabulary) -> None:
        self.glosses, self.vocabulary = corpus.column("glosses"), vocabulary
        self.frames = pc.list_value_length(self.glosses).fill_null(0).to_numpy().astype(np.int64)
        self.rates = np.full(len(corpus), np.nan)

    def whole_rates(self) -> NDArray[np.float64]:
        return np.empty(0)

    def read(self, row: int, fps: float | None, seed: tuple[int, ...]) -> NDArray[Any]:
        return np.array(self.vocabulary.encode(self.glosses[row].as_py()), dtype=np.int64)

    def take(self, row: int, numbers: NDArray[np.intp], seed: tuple[int, ...]) -> NDArray[Any]:
        return self.read(row, None, seed)[numbers]

    def timeline(self, row: int) -> Timeline:
        return video_timeline(None, self.frames[row], self.rates[row])

    def uneven(self, row: int) -> None:
        return None

    def timings(self) -> list[str | None]:
        return [None] * len(self.frames)


def clip_timings(corpus: Corpus, view: str) -> list[str | None]:
    return list(corpus.folder.clip_column("timing", view).take(corpus.rows).to_pylist())
