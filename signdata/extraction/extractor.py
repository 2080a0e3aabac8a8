"""What an extractor is, and how a worker runs one. This needs the videos, and not the data set."""

import json
import logging
import math
import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, repeat
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic_core import PydanticSerializationError, to_jsonable_python

from signdata.errors import UsageError
from signdata.extraction.decoding import Chunk, Decoders, Event, Framing, LastFrame, Pass
from signdata.jobs import per_worker
from signdata.jobs.spool import Spooled, spool_file
from signdata.schema import FRONT_VIEW, Clip, Skeleton, StreamKind
from signdata.store.tracks import RowDetails
from signdata.video import Pixels, VideoError, check_length, recording_at

logger = logging.getLogger(__name__)

DOUBTFUL = "doubtful"
_ALL_MISSING = "Every value is missing. Check the video, its span and the crop box."


class Problem(NamedTuple):
    """A line of a stream's report."""

    id: str
    kind: str
    detail: str


class Outcome(NamedTuple):
    """A sample's array, and why it has none or is in doubt."""

    id: str
    array: NDArray[Any] | None
    problem: str | None = None
    times: Sequence[float] | None = None
    """When each row's frame appears in the recording. Empty if that is evenly; None if unknown."""


class Doubtful(NamedTuple):
    """An array that is stored, and listed in the report with the reason to look at it."""

    array: ArrayLike
    reason: str


class Extractor:
    """Turns the frames of a clip into an array with a row for each frame.

    Subclass it, give it a `name` and a `width`, and write `extract`. It is pickled and sent to
    each worker, so keep settings in its attributes and open models in `load`.

    Attributes:
        name: What the arrays are called, unless the caller gives another name.
        width: How many numbers a row has.
        dtype: How the numbers are stored.
        kind: The folder of the data set in which they are stored.
        skeleton: With one, the rows are 2D keypoints and are stored as a track.
        view: The camera to read.
        fps: Resample to this rate. By default, the extractor gets every frame.
        crop: The part of the picture to read, as x, y, width and height.
        size: Scale the frames to this width and height.
        thread_safe: Whether the threads of a cluster's worker may share one loaded copy.

    Examples:
        >>> class Brightness(Extractor):
        ...     name, width, size = "brightness", 1, (64, 64)
        ...
        ...     def extract(self, frames, clip):
        ...         return [[frame.mean()] for frame in frames]
        >>> extract("phoenix2014t", Brightness())
    """

    name: str
    width: int
    dtype: Literal["float16", "float32", "uint8"] = "float16"
    kind: StreamKind = "features"
    skeleton: Skeleton | None = None
    view: str = FRONT_VIEW
    fps: float | None = None
    crop: tuple[int, int, int, int] | None = None
    size: tuple[int, int] | None = None
    thread_safe = False

    def load(self, cores: int | None) -> None:
        """Open the model. Each worker calls this once.

        Args:
            cores: How many cores the worker has. None on a cluster.
        """

    def extract(self, frames: Iterator[Pixels], clip: Clip) -> ArrayLike | Doubtful:
        """Make one clip's array.

        Args:
            frames: Its RGB frames, each a uint8 array of the shape (height, width, 3).
            clip: The recording and the span that they come from.

        Returns:
            An array of the shape (frames, width), in which NaN means missing.
        """
        raise NotImplementedError

    def picture_size(self, clip: Clip) -> tuple[int, int] | None:
        """The width and height that keypoints of `clip` refer to. None means the video's own."""
        return None

    def recipe(self) -> dict[str, Any]:
        """Everything that decides the values: by default, the class's name and its settings.

        A run is refused if arrays of the same name were made by another recipe.
        """
        framing = {name: getattr(self, name) for name in ("view", "fps", "crop", "size")}
        method = type(self).__name__
        try:
            return dict(to_jsonable_python({"method": method} | framing | vars(self)))
        except PydanticSerializationError as error:
            raise UsageError(
                f"The attributes of {method} are not plain settings ({error}). Open models in its "
                "`load`, or give it a `recipe`."
            ) from None

    def prepare(self, cluster: bool) -> int:
        """Do what is needed once, before any worker starts, such as a download.

        Args:
            cluster: Whether the workers are those of a cluster.

        Returns:
            How many GPUs there are to work on.
        """
        return 0

    def extract_passes(self, passes: Sequence[Pass]) -> Generator[Outcome, None, None]:
        """Yield an outcome for each clip. Override this only to batch frames across clips.

        Args:
            passes: For each reading of a recording, the clips that it serves, by sample id.
        """
        clips = {sample: clip for each in passes for sample, clip in each.items()}
        one_by_one = chain.from_iterable(map(_without_overlap, passes))
        with closing(Decoders().decode(one_by_one, self.framing)) as events:
            for event in events:
                if isinstance(event, LastFrame):
                    yield self.outcome(event, [])
                    continue
                sample, ends = event.owners[0][0], list[LastFrame]()
                frames = _frames_of(sample, chain([event], events), ends)
                rows = self.extract(frames, clips[sample])
                deque(frames, maxlen=0)  # Damage further on still counts.
                yield from (self.outcome(end, rows if end.id == sample else []) for end in ends)

    @property
    def framing(self) -> Framing:
        return Framing(self.fps, self.crop, self.size)

    def outcome(self, end: LastFrame, rows: ArrayLike | Doubtful) -> Outcome:
        rows, doubt = rows if isinstance(rows, Doubtful) else (rows, None)
        with np.errstate(over="ignore"):
            array = np.asarray(rows, self.dtype)
        if end.problem or array.shape[:1] == (0,):
            return Outcome(end.id, None, end.problem or "No frame starts inside this span.")
        if array.ndim < 2 or math.prod(array.shape[1:]) != self.width:
            raise UsageError(
                f"{type(self).__name__} gave the shape {array.shape} for {end.id}, and must give "
                f"(frames, {self.width})."
            )
        if self.skeleton and end.evenly:  # Keypoints state one rate, and no time for each row.
            array = array[np.minimum(end.evenly, len(array) - 1)]
        if np.isinf(array).any():
            return Outcome(end.id, None, f"Its values are invalid, or too large for {self.dtype}.")
        if np.isnan(array[0]).all() and np.isnan(array).all():
            doubt = doubt or _ALL_MISSING
        times = None if self.skeleton or self.fps else end.times
        return Outcome(end.id, array.reshape(len(array), self.width), doubt, times)


def _without_overlap(clips: Pass) -> list[Pass]:
    """As few passes as show each frame to one clip at most."""
    passes: list[Pass] = []
    ends: list[float] = []
    for sample, clip in sorted(clips.items(), key=lambda item: item[1].start or 0):
        free = next((at for at, end in enumerate(ends) if end <= (clip.start or 0)), len(ends))
        if free == len(ends):
            passes.append({})
            ends.append(0)
        passes[free][sample] = clip
        ends[free] = math.inf if clip.end is None else clip.end
    return passes


def _frames_of(sample: str, events: Iterable[Event], ends: list[LastFrame]) -> Iterator[Pixels]:
    """Up to the sample's end. Clips that hold no frame may end meanwhile."""
    for event in events:
        if isinstance(event, Chunk):
            for pixels, owners in zip(event.pixels, event.owners, strict=True):
                yield from repeat(pixels, len(owners))
        else:
            ends.append(event)
            if event.id == sample:
                return


def as_clip(video: Clip | str | Path) -> Clip:
    return video if isinstance(video, Clip) else Clip(recording_at(video))


def extract_clip(extractor: Extractor, clip: Clip) -> NDArray[Any]:
    """One clip's array, from a loaded extractor."""
    check_length(clip, extractor.fps)
    (outcome,) = extractor.extract_passes([{clip.recording.name: clip}])
    if outcome.array is None:
        raise VideoError(outcome.problem)
    if outcome.problem:
        logger.warning("%s: %s", outcome.id, outcome.problem)
    return outcome.array


def cache_folder() -> Path:
    """Where models are kept between runs."""
    if chosen := os.environ.get("SIGNDATA_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "signdata"


class PackedExtractor(NamedTuple):
    """An extractor on its way to the workers."""

    pickled: bytes
    thread_safe: bool
    cores: int | None

    def load(self) -> Extractor:
        extractor: Extractor = pickle.loads(self.pickled)
        extractor.load(self.cores)
        return extractor


class _PerThread(threading.local):
    def __init__(self, packed: PackedExtractor) -> None:
        self.extractor = packed.load()


@dataclass
class Extracted:
    """A task's result."""

    arrays: list[tuple[str, str, Spooled]] = field(default_factory=list)
    """Each with its sample's id and the fingerprint of its clip."""
    problems: list[tuple[str, Problem]] = field(default_factory=list)
    """Each with the fingerprint of its clip."""
    details: dict[str, str] = field(default_factory=dict)
    """By sample: what a track's video does not say of it, or when features' frames are shown."""


def run_task(
    packed: PackedExtractor,
    passes: Sequence[Pass],
    spool: Path,
    key: str,
    advance: Callable[[str], None] | None = None,
) -> Extracted:
    if packed.thread_safe:
        extractor = per_worker(PackedExtractor.load, packed)
    else:
        extractor = per_worker(_PerThread, packed).extractor
    clips = {sample: clip for each in passes for sample, clip in each.items()}
    made_from = {sample: clip.fingerprint for sample, clip in clips.items()}
    result = Extracted()
    with spool_file(spool, key) as file, closing(extractor.extract_passes(passes)) as outcomes:
        for sample, array, problem, times in outcomes:
            if array is not None:
                result.arrays.append((sample, made_from[sample], file.add(array)))
                if size := extractor.picture_size(clip := clips[sample]):
                    fps, (width, height) = extractor.fps or clip.recording.info.fps, size
                    result.details[sample] = RowDetails(
                        kind="2d", fps=fps, width=width, height=height, timing=clip.timing
                    ).model_dump_json()
                elif times is not None:
                    result.details[sample] = _frame_times(times, len(array), clip)
            if problem:
                kind = "unreadable" if array is None else DOUBTFUL
                result.problems.append((made_from[sample], Problem(sample, kind, problem)))
            if advance:
                advance(sample)
    return result


def _frame_times(times: Sequence[float], rows: int, clip: Clip) -> str:
    """On the sample's clock, so that a loader can space the rows evenly without the video."""
    if len(times) != rows or not clip.duration:
        return "{}"
    starts = [time - (clip.start or 0) for time in times]
    return json.dumps({"times": np.round([*starts, clip.duration], 7).tolist()})
