"""The GPU back end. It also runs on a CPU, for tests and for models that ONNX cannot hold."""

import copy
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from signdata.devices import explaining_full_memory, open_device
from signdata.errors import SigndataError
from signdata.extraction.features import timm_models
from signdata.extraction.features.backends import Pending
from signdata.extraction.features.settings import Network
from signdata.video import Pixels

logger = logging.getLogger(__name__)

_GPU_BATCH_PIXELS = 256 * 224 * 224
_CPU_BATCH = 4
_TRIAL_FRAMES = 32
# Half the error that features may have, since the trial sees only the first frames.
_LEAST_COSINE = 0.9995


class TorchBackend:
    exclusive = True

    def __init__(
        self,
        network: Network,
        weights: Path,
        device: str,
        batch_size: int | None = None,
        compile: bool = False,
        half: bool | None = None,
    ) -> None:
        self._device = torch.device(device)
        self._on_gpu = self._device.type == "cuda"
        self._network = network
        self._weights = weights
        self._half = self._on_gpu if half is None else half
        self._compile = compile
        usual = max(1, _GPU_BATCH_PIXELS // network.size**2) if self._on_gpu else _CPU_BATCH
        self.batch_size = batch_size or usual
        # The rest waits for the first batch, so that decoding goes on meanwhile.
        self._slots: list[tuple[torch.Tensor, torch.Tensor]] = []
        self._run: Callable[[], torch.Tensor] | None = None
        self._input = torch.empty(0)

    @explaining_full_memory("use --device cpu")
    @torch.no_grad()
    def submit(self, frames: Sequence[Pixels]) -> Pending:
        count = len(frames)
        with torch.cuda.device(self._device.index if self._on_gpu else -1):
            if not self._slots:
                self._open()
            # While the device works from one slot, the next batch is gathered in the other.
            self._slots.reverse()
            pixels, features = self._slots[0]
            np.stack(frames, out=pixels.numpy()[:count])
            run = self._run or self._prepare(pixels[:count])
            step = len(self._input)
            for first in range(0, count, step):
                size = min(step, count - first)
                self._input[:size].copy_(pixels[first : first + size], non_blocking=True)
                features[first : first + size].copy_(run()[:size], non_blocking=True)
            # A blocking event sleeps, where a plain one would spin on a core that decoders need.
            done = torch.cuda.Event(blocking=True) if self._on_gpu else None
            if done:
                done.record()

        def collect() -> NDArray[np.float32]:
            if done:
                done.synchronize()
            return features.numpy()[:count].copy()

        return collect

    def _open(self) -> None:
        open_device(str(self._device))
        shape = self.batch_size, self._network.size, self._network.size, 3
        self._slots = [
            (
                torch.empty(shape, dtype=torch.uint8, pin_memory=self._on_gpu),
                torch.empty(self.batch_size, self._network.width, pin_memory=self._on_gpu),
            )
            for _ in range(2)
        ]

    def _prepare(self, first_batch: torch.Tensor) -> Callable[[], torch.Tensor]:
        """Take as many frames at once as the card holds."""
        step = self.batch_size
        while step:
            try:
                shape = step, *first_batch.shape[1:]
                self._input = first_batch.new_zeros(shape, device=self._device)
                trial = first_batch[: min(step, _TRIAL_FRAMES)]
                self._run = self._choose_precision(trial.to(self._device))
            except torch.OutOfMemoryError:
                step //= 2
            else:
                return self._run
            torch.cuda.empty_cache()
        raise SigndataError(
            f"{self._network.model} does not fit in the free memory of {self._device}, even for "
            "one frame. Free the GPU, or use --device cpu."
        )

    def _choose_precision(self, frames: torch.Tensor) -> Callable[[], torch.Tensor]:
        """Half, if on these frames it agrees with the model as timm made it."""
        model = timm_models.load(self._network, self._weights)
        if self._half:
            # cuDNN would plan every layer for this one call.
            with torch.backends.cudnn.flags(enabled=False):
                full = model.to(self._device)(frames)
            halved = copy.deepcopy(model)
            halved.set_precision(torch.float16)
            run = self._capture(halved)
            self._input[: len(frames)] = frames
            cosine = torch.cosine_similarity(full, run()[: len(frames)]).min().item()
            if cosine >= _LEAST_COSINE:
                return run
            logger.warning(
                "%s is too inexact in half precision (cosine %.4f), so it runs in float32.",
                self._network.model,
                cosine,
            )
            self._half = False
            del run, halved
        return self._capture(model)

    def _capture(self, plain: timm_models.Embedder) -> Callable[[], torch.Tensor]:
        plain.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        model = torch.compile(plain, dynamic=False) if self._compile else plain
        if not self._on_gpu:
            return lambda: model(self._input)
        graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.backends.cudnn.flags(enabled=True, benchmark=self._compile, allow_tf32=False):
            with torch.cuda.stream(stream):
                model(self._input)  # Compiling and choosing kernels cannot be captured.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                output: torch.Tensor = model(self._input)

        self._recorded = plain  # The graph reads its weights, and holds no reference to them.

        def replay() -> torch.Tensor:
            graph.replay()
            return output

        return replay
