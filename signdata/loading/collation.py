"""Padding samples into a batch of tensors."""

import math
import warnings
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import get_worker_info


class Item(NamedTuple):
    """One sample's input: (frames, width) floats with NaN for missing, or gloss numbers."""

    index: int  # type: ignore[assignment]  # hides tuple.index, which nobody needs here
    values: NDArray[Any]
    filler: bool = False


class Batch(NamedTuple):
    """`inputs` is padded with zeros, and `mask` is true on real frames, whatever their values.

    `indices` are the samples' places in the data set. A `filler` batch only keeps a process in
    step with the others: give it no weight.
    """

    inputs: torch.Tensor
    lengths: torch.Tensor
    mask: torch.Tensor
    indices: torch.Tensor
    filler: bool = False

    def to(self, device: torch.device | str) -> "Batch":
        """Move what the model reads. `indices` stay on the CPU, where targets are looked up."""
        ahead = torch.device(device).type == "cuda"
        return self._replace(
            inputs=self.inputs.to(device, non_blocking=ahead),
            lengths=self.lengths.to(device, non_blocking=ahead),
            mask=self.mask.to(device, non_blocking=ahead),
        )


def collate(
    items: Sequence[Item],
    dtype: torch.dtype | None = torch.float32,
    length: int = 0,
    pin_memory: bool = False,
) -> Batch:
    """Copy each sample once, from its memory map into the batch, converting it on the way.

    `dtype=None` keeps the stored type, which halves the traffic to a GPU for float16 features.
    A batch of mixed types takes the widest. Batches are padded to at least `length` frames.
    With `pin_memory`, the inputs are written where a GPU can fetch them from; not in a worker.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # only read
        samples = [torch.from_numpy(item.values) for item in items]
    if dtype is None or not samples[0].is_floating_point():
        dtype = reduce(torch.promote_types, {sample.dtype for sample in samples})
    lengths = np.array([len(item.values) for item in items])
    longest = max(length, int(lengths.max()))
    inputs = _allocate((len(items), longest, *samples[0].shape[1:]), dtype, pin_memory)
    for row, sample, frames in zip(inputs, samples, lengths.tolist(), strict=True):
        row[:frames] = sample
        if frames < longest:
            row[frames:].zero_()
    return Batch(
        inputs,
        lengths=torch.from_numpy(lengths),
        mask=torch.from_numpy(np.arange(longest) < lengths[:, None]),
        indices=torch.tensor([item.index for item in items]),
        filler=items[0].filler,
    )


def _allocate(shape: tuple[int, ...], dtype: torch.dtype, pin_memory: bool) -> torch.Tensor:
    if pin_memory:
        return torch.empty(shape, dtype=dtype, pin_memory=True)
    size = math.prod(shape) * dtype.itemsize
    if get_worker_info() is None:
        # NumPy asks for huge pages and torch does not; page faults would take half of the time.
        return torch.from_numpy(np.empty(size, np.uint8)).view(dtype).view(shape)
    # As torch's default_collate does: a batch born in shared memory is not copied again.
    return torch.empty(0, dtype=dtype).set_(torch.UntypedStorage._new_shared(size)).view(shape)
