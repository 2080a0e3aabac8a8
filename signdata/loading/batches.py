"""Batches: which samples go together under a budget of frames, and padding them into tensors."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch.utils.data import Sampler, get_worker_info

from signdata.errors import UsageError

# A bucket holds the samples that are at least this share of its longest one.
BUCKET_SPREAD = 0.9


class BatchIndices(list[int]):
    """One batch's samples. The epoch travels with them, so it reaches persistent workers."""

    def __init__(self, indices: Iterable[int], epoch: int = 0, filler: bool = False) -> None:
        super().__init__(indices)
        self.epoch = epoch
        self.filler = filler


class FrameBatchSampler(Sampler[list[int]]):
    """Yields every sample once an epoch, in batches whose padded size fits `max_frames`.

    A sample longer than the budget is a batch of its own. An epoch's batches depend on the seed
    and the epoch alone, and process `rank` takes every `world_size`-th of them. Processes must
    take equally many steps, so one left without a batch at the last step repeats an earlier one,
    marked as `filler`.
    """

    def __init__(
        self,
        lengths: ArrayLike,
        max_frames: int,
        max_samples: int | None = None,
        *,
        shuffle: bool = True,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        if max_frames < 1 or (max_samples is not None and max_samples < 1):
            raise UsageError(
                f"A batch needs room for a sample, but max_frames is {max_frames} "
                f"and max_samples is {max_samples}."
            )
        if not 0 <= rank < world_size:
            raise UsageError(f"Rank {rank} is not one of {world_size} processes, counted from 0.")
        self.shuffle, self.seed, self.rank, self.world_size = shuffle, seed, rank, world_size
        self.epoch = self.start = 0
        self._lengths = np.maximum(np.asarray(lengths, dtype=np.int64), 1)
        self._buckets, self._bounds = _plan(
            np.sort(self._lengths)[::-1], max_frames, max_samples or max_frames
        )

    def set_epoch(self, epoch: int, start: int = 0) -> None:
        """Choose the epoch. To resume, give the steps this process has already done in it."""
        self.epoch, self.start = epoch, start

    def __len__(self) -> int:
        """The steps of a whole epoch: the same for every process and every epoch."""
        return -(-(len(self._bounds) - 1) // self.world_size)

    def __iter__(self) -> Iterator[BatchIndices]:
        epoch, count = self.epoch, len(self._bounds) - 1
        samples, batches = self._orders(epoch)
        for step in range(self.start, len(self)):
            turn = step * self.world_size + self.rank
            batch = batches[turn % count]
            indices = samples[self._bounds[batch] : self._bounds[batch + 1]]
            yield BatchIndices(indices.tolist(), epoch, filler=turn >= count)

    def _orders(self, epoch: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        count = len(self._bounds) - 1
        if not self.shuffle:
            return np.argsort(-self._lengths, kind="stable"), np.arange(count)
        rng = np.random.default_rng([self.seed, epoch])
        longest_first = np.lexsort((rng.random(len(self._lengths)), -self._lengths))
        within_buckets = np.lexsort((rng.random(len(self._lengths)), self._buckets))
        return longest_first[within_buckets], rng.permutation(count)


def _plan(
    longest_first: NDArray[np.int64], max_frames: int, max_samples: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each position's bucket, and the batches' bounds.

    A bucket is a whole number of batches sized for its longest sample, so it can be shuffled
    freely and only the very last batch is short.
    """
    total = len(longest_first)
    ascending = -longest_first
    buckets = np.empty(total, dtype=np.int64)
    starts: list[int] = []
    first = 0
    while first < total:
        longest = int(longest_first[first])
        size = max(1, min(max_samples, max_frames // longest))
        alike = int(np.searchsorted(ascending, -int(longest * BUCKET_SPREAD), "right")) - first
        # With one batch to a bucket, the same samples would meet in every epoch.
        end = min(total, first + size * max(2, alike // size))
        buckets[first:end] = first
        starts.extend(range(first, end, size))
        first = end
    return buckets, np.array([*starts, total], dtype=np.int64)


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
