"""Dropout that draws one random number for each call, where torch draws one for each value."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_SMALLEST_POOL = 1 << 21


def dropout(values: Tensor, rate: float) -> Tensor:
    """On a CPU, the mask is a stretch of a fixed random pool, from a random offset."""
    if rate == 0:
        return values
    if values.device.type != "cpu":
        return functional.dropout(values, rate)
    size = values.numel()
    pool = _pool(max(_SMALLEST_POOL, 1 << (2 * size).bit_length()), rate, values.dtype)
    start = int(torch.randint(len(pool) - size, ()))
    return values * pool[start : start + size].view(values.shape)


@lru_cache(maxsize=16)
def _pool(size: int, rate: float, dtype: torch.dtype) -> Tensor:
    # The seed is fixed so that a resumed run finds the same pool.
    kept = np.random.default_rng(size).random(size, dtype=np.float32) >= rate
    return torch.from_numpy(kept).to(dtype).div_(1 - rate)
