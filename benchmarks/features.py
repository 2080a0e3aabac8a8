"""These rows extract EfficientNet-B0 features as whole processes on all cores, with the pretrained
weights on disk and the ONNX export cached. The plain baseline decodes with OpenCV, resizes with PIL
and runs eager float32 timm, at the best of five batch sizes.

The row for each CPU second shows what the pipeline adds to its two unavoidable parts, on the same
clips repeated to over 20,000 frames. Those parts are measured on one thread: the model in ONNX
Runtime on frames that are ready, and PyAV decoding with no scaling or colour conversion. The
difference is bicubic resizing, at 0.6 ms a frame, and the two parts' sharing of a core's caches.
Cheaper filters move the features past the tolerance, a cosine of 0.999, and so does running the
model in bfloat16.

Memory is the peak of one process on simulated video, with the model at 32 pixels. Its baseline is
the same command on a quarter of the input. It includes the features of the sample in progress, at
2.5 kB a frame.
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch

from benchmarks import features_baselines
from benchmarks.features_inputs import (
    clips_720p,
    dataset_of,
    peak_memory,
    phoenix_frames,
    simulated_frames,
)
from benchmarks.harness import Figure, cpu_seconds, python, seconds, signdata
from benchmarks.loading_video import decoding_alone
from signdata.extraction.features import networks
from signdata.extraction.features.backends import Runtime
from signdata.extraction.features.featurizer import open_backend
from signdata.extraction.features.settings import DEFAULT_MODEL, Network
from signdata.schema import Clip
from signdata.video import read_frames, recording_at

_TINY = 32
_LONG_RUN = 20_000  # frames
_EXTRACT = f"""
import sys
from signdata.features import FeatureSettings, Runtime, extract_features
from signdata.jobs import Engine
extract_features(
    sys.argv[1], FeatureSettings(size={_TINY}), engine=Engine(workers=1), runtime=Runtime("cpu")
)
"""


def run(scratch: Path) -> Iterator[Figure]:
    network = networks.resolve(DEFAULT_MODEL, None, None)
    networks.exported(network)
    weights = networks.weights_file(network)
    batch = _best_batch(weights)
    for number, (label, paths) in enumerate([clips_720p(scratch), phoenix_frames(scratch, 20)]):
        dataset = scratch / f"speed{number}"
        frames = dataset_of(dataset, paths)
        ours = seconds(partial(signdata, "features", "extract", dataset, "--device", "cpu"))
        plain = seconds(
            partial(python, "-m", features_baselines.__name__, weights, batch, scratch, *paths)
        )
        yield Figure(
            f"Extract on a CPU, {label} ({frames:,} frames)",
            frames / ours,
            frames / plain,
            "frames/s",
            f"OpenCV, PIL and eager timm, batches of {batch}",
            "4x",
        )
    yield _beside_its_parts(scratch, network)
    networks.exported(networks.resolve(DEFAULT_MODEL, None, _TINY))
    yield from peak_memory(scratch, _EXTRACT, simulated_frames(100, 96, 96), videos=16, repeats=8)


def _beside_its_parts(scratch: Path, network: Network) -> Figure:
    label, paths = clips_720p(scratch)
    clips = [Clip(recording_at(path)) for path in paths]
    once = sum(clip.recording.info.frames or 0 for clip in clips)
    frames = dataset_of(scratch / "long", paths * math.ceil(_LONG_RUN / once))
    command = partial(signdata, "features", "extract", scratch / "long", "--device", "cpu")
    model, pixels = open_backend(network, Runtime("cpu")), read_frames(clips[0], size=(224, 224))

    def rate(work: Callable[[], int]) -> float:
        started = time.process_time()
        return work() / (time.process_time() - started)

    ours = frames / cpu_seconds(command)
    decoding = rate(lambda: sum(map(decoding_alone, clips)))
    embedding = max(rate(lambda: len(model.submit(list(pixels))())) for _ in range(3))
    return Figure(
        f"Extract on a CPU, for each CPU second, {label} ({frames:,} frames)",
        ours,
        1 / (1 / embedding + 1 / decoding),
        "frames/s",
        f"the model alone ({embedding:.0f}) plus decoding alone ({decoding:.0f})",
        "0.9x",
    )


@torch.inference_mode()
def _best_batch(weights: Path) -> int:
    model = features_baselines.eager_model(weights)
    images = torch.randn(32, 3, 224, 224)

    def cost(batch: int) -> float:
        return seconds(lambda: [model(part) for part in images.split(batch)])

    # In turn, so that a slow moment of the machine does not rule a size out.
    return min([1, 2, 4, 8, 16] * 5, key=cost)
