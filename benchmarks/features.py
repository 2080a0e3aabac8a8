"""EfficientNet-B0 features on a CPU.

Both sides are whole processes on all cores, with the pretrained weights on disk and our export
cached. The baseline decodes with OpenCV, resizes with PIL and runs eager float32 timm, at the best
of five batch sizes. What is left of our time is mostly float32 convolution; bfloat16 is a third
faster but misses the tolerance (cosine 0.998). PHOENIX's small frames cost the baseline little to
decode and resize, so that row falls on either side of its target from run to run.

Memory is the peak of one process on simulated video with the model at 32 pixels, against the same
command on a quarter of the input. It includes the features of the sample in progress, 2.5 kB a
frame.
"""

from collections.abc import Iterator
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
from benchmarks.harness import Figure, python, seconds, signdata
from signdata.extraction.features import networks
from signdata.extraction.features.settings import DEFAULT_MODEL

_TINY = 32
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
    networks.exported(networks.resolve(DEFAULT_MODEL, None, _TINY))
    yield from peak_memory(scratch, _EXTRACT, simulated_frames(100, 96, 96), videos=16, repeats=8)


@torch.inference_mode()
def _best_batch(weights: Path) -> int:
    model = features_baselines.eager_model(weights)
    images = torch.randn(32, 3, 224, 224)

    def cost(batch: int) -> float:
        return seconds(lambda: [model(part) for part in images.split(batch)])

    # In turn, so that a slow moment of the machine does not rule a size out.
    return min([1, 2, 4, 8, 16] * 5, key=cost)
