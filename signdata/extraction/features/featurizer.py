"""The extractor of timm features: batches that fill across clips, and a back end to run them."""

import threading
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from signdata.errors import SigndataError
from signdata.extraction.decoding import Chunk, Decoders, Event, LastFrame, Pass
from signdata.extraction.extractor import Extractor, Outcome, as_clip, extract_clip
from signdata.extraction.features import gpus, networks
from signdata.extraction.features.backends import Backend, OnnxBackend, Pending, Runtime
from signdata.extraction.features.settings import FeatureSettings, Network, Recipe
from signdata.jobs import available_cores
from signdata.schema import Clip, StreamInfo
from signdata.video import Pixels

_SHORT_BATCH = 64
_MOST_DECODERS = 48  # for one GPU; each is a process


def recipe_for(settings: FeatureSettings) -> Recipe:
    network = networks.resolve(settings.model, settings.weights, settings.size)
    return Recipe(network=network, fps=settings.fps, crop=settings.crop, view=settings.view)


def open_backend(network: Network, runtime: Runtime, threads: int = 1) -> Backend:
    count = runtime.gpus()
    if not count and (model := networks.exported(network)):
        return OnnxBackend(model, threads)
    weights = networks.fetch(network)
    from signdata.extraction.features.torch_backend import TorchBackend

    device = runtime.device if count else "cpu"
    if device in ("auto", "cuda"):
        device = f"cuda:{gpus.claim(count)}"
    return TorchBackend(network, weights, device, runtime.batch_size, runtime.compile)


@dataclass
class _FrameBatch:
    frames: list[Pixels] = field(default_factory=list)
    owners: list[list[str]] = field(default_factory=list)
    ends: list[LastFrame] = field(default_factory=list)


class TimmExtractor(Extractor):
    """A pooled image model's output for each frame. `weights` serve a worker that lacks them."""

    thread_safe = True

    def __init__(self, recipe: Recipe, runtime: Runtime, weights: Path | None = None) -> None:
        self._recipe, self._runtime, self._weights = recipe, runtime, weights
        self._network = network = recipe.network
        self.name = network.model.rpartition("/")[2].partition(".")[0]
        self.width, self.size = network.width, (network.size, network.size)
        self.view, self.fps, self.crop = recipe.view, recipe.fps, recipe.crop

    def recipe(self) -> dict[str, Any]:
        return self._recipe.model_dump(mode="json")

    def prepare(self, cluster: bool) -> int:
        if cluster:
            return int(self._runtime.device == "cuda")
        if not (count := self._runtime.gpus()):
            networks.exported(self._network)  # Here, or every worker would import torch.
        return count

    def load(self, cores: int | None) -> None:
        if not networks.weights_file(self._network).exists():
            networks.fetch(self._network, self._weights)
        processes = min(cores or available_cores(), _MOST_DECODERS) if self._runtime.gpus() else 0
        # The decoders come first, and import their libraries while the model loads.
        self.use(Decoders(processes), open_backend(self._network, self._runtime, cores or 1))

    def use(self, decoders: Decoders, backend: Backend) -> None:
        self._decoders, self._backend = decoders, backend
        # A cluster may run several tasks in one process, and a GPU has one set of buffers.
        self._turn = threading.Lock() if backend.exclusive else nullcontext()

    def extract_passes(self, passes: Sequence[Pass]) -> Generator[Outcome, None, None]:
        rows: defaultdict[str, bytearray] = defaultdict(bytearray)

        def settle(batch: _FrameBatch, pending: Pending | None) -> Iterator[Outcome]:
            if pending:
                with np.errstate(over="ignore"):
                    features = pending().astype(np.float16)
                features[np.isnan(features)] = np.inf  # From a model, NaN is a failure too.
                for row, owners in zip(features, batch.owners, strict=True):
                    for owner in owners:
                        rows[owner] += row.tobytes()
            for end in batch.ends:
                values = np.frombuffer(rows.pop(end.id, b""), np.float16)
                yield self.outcome(end, values.reshape(-1, self.width))

        started: deque[tuple[_FrameBatch, Pending | None]] = deque()
        with self._turn, closing(self._decoders.decode(passes, self.framing)) as events:
            for batch in _batches(events, self._backend.batch_size):
                pending = self._backend.submit(batch.frames) if batch.frames else None
                batch.frames = []
                started.append((batch, pending))
                if len(started) == 2:
                    yield from settle(*started.popleft())
            for last in started:
                yield from settle(*last)


def _batches(events: Iterable[Event], size: int) -> Iterator[_FrameBatch]:
    batch = _FrameBatch()
    for event in events:
        if not isinstance(event, Chunk):
            batch.ends.append(event)
            continue
        for frame, owners in zip(event.pixels, event.owners, strict=True):
            if len(batch.frames) == size:
                yield batch
                batch = _FrameBatch()
            batch.frames.append(frame)
            batch.owners.append(owners)
    yield batch


class Featurizer:
    """Makes features for single videos, which need not be in a data set.

    Call it with a clip, or with the path of a video or of a folder of frames. It returns a
    float16 array of the shape (frames, width).

    Args:
        made_like: Settings, or the `info` of stored features that are to be repeated.
        weights: A checkpoint file. It replaces the weights of settings. Stored features need it
            only if they came from a file that this machine has not seen.
        device: `cpu`, `cuda`, `cuda:N`, or `auto` for a GPU if there is one.

    Examples:
        >>> featurizer = Featurizer(corpus.features("efficientnet_b0").info)
        >>> featurizer("talk.mp4").shape[1]
        1280
    """

    def __init__(
        self,
        made_like: StreamInfo | FeatureSettings | None = None,
        weights: str | Path | None = None,
        device: str = "auto",
    ) -> None:
        if isinstance(made_like, StreamInfo):
            recipe = _stored_recipe(made_like)
            networks.fetch(recipe.network, weights)
        else:
            settings = made_like or FeatureSettings()
            recipe = recipe_for(replace(settings, weights=weights or settings.weights))
        # A translator passes on its own device, and there is no back end for Apple's.
        runtime = Runtime("cpu" if device.startswith("mps") else device, _SHORT_BATCH)
        self._extractor = TimmExtractor(recipe, runtime)
        self._extractor.use(Decoders(), open_backend(recipe.network, runtime, available_cores()))

    @staticmethod
    def can_repeat(info: StreamInfo) -> bool:
        """Whether signdata made the features that `info` describes, and so can make more."""
        return bool(info.provenance.get("method") == "timm")

    def __call__(self, video: Clip | str | Path) -> NDArray[np.float16]:
        return extract_clip(self._extractor, as_clip(video))


def _stored_recipe(info: StreamInfo) -> Recipe:
    if not Featurizer.can_repeat(info):
        raise SigndataError(
            f"The features {info.name!r} were made outside signdata, so it cannot make them for a "
            "new video. Run their extractor, then `signdata features import`."
        )
    try:
        return Recipe.model_validate(info.provenance)
    except ValidationError:
        raise SigndataError(
            f"The features {info.name!r} were made in a way that this version of signdata does not "
            "know. Upgrade signdata."
        ) from None
