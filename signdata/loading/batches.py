"""Batches of samples of like length, under a budget of padded frames."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch.utils.data import Sampler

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
