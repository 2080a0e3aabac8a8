"""Bootstrap resampling of rows, with sacreBLEU's draws, interval and paired test."""

import numpy as np

from signdata.metrics.measures import Floats

_DRAWS_AT_ONCE = 500_000


def resampled_sums(statistics: Floats, resamples: int, seed: int) -> Floats:
    """Column sums for each resample. Equally many rows and one seed give the same draws."""
    rows = len(statistics)
    rng = np.random.default_rng(seed)
    sums = np.empty((resamples, statistics.shape[1]))
    times_drawn = np.empty((max(1, _DRAWS_AT_ONCE // rows), rows))
    for first in range(0, resamples, len(times_drawn)):
        count = min(len(times_drawn), resamples - first)
        for resample, drawn in enumerate(rng.choice(rows, size=(count, rows))):
            times_drawn[resample] = np.bincount(drawn, minlength=rows)
        sums[first : first + count] = times_drawn[:count] @ statistics
    return sums


def interval(resampled: Floats) -> tuple[float, float]:
    ordered = np.sort(resampled)
    tail = len(ordered) // 40
    return float(ordered[tail]), float(ordered[-1 - tail])


def paired_p_value(resampled: Floats, baseline: Floats, difference: float) -> float:
    gaps = np.abs(resampled - baseline)
    # sacreBLEU counts strictly larger gaps, and so finds a system unlike its own copy.
    as_large = int(np.sum(gaps - gaps.mean() >= abs(difference)))
    return (as_large + 1) / (len(gaps) + 1)
