"""Bringing samples to one frame rate, and under a greatest length."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from signdata.pose.timing import even_positions, resampled_length


def commonest_rate(rates: NDArray[np.float64]) -> float | None:
    known, counts = np.unique(rates[rates > 0].round(3), return_counts=True)
    return float(known[counts.argmax()]) if len(known) else None


def resample_frames(
    values: NDArray[Any], source_fps: float | None, fps: float | None, max_frames: int | None = None
) -> NDArray[Any]:
    """Take the nearest frames, evenly. Where a rate is unknown, only `max_frames` applies."""
    count = len(values)
    if fps is not None and source_fps is not None and source_fps > 0 and source_fps != fps:
        count = int(resampled_length(count, source_fps, fps))
    count = min(count, max_frames or count)
    if count == len(values):
        return values
    return values[np.rint(even_positions(len(values), count)).astype(np.intp)]
