"""What a data set remembers from one pass to the next, in memory that it shares with its workers.

A plain `DataLoader` tells a data set nothing of epochs, and each worker holds a copy of it. But
every pass reads each sample once, so the number of a sample's earlier reads is the epoch.
"""

import os

import torch


class Passes:
    def __init__(self, samples: int) -> None:
        self._reads = torch.zeros(samples, dtype=torch.int32).share_memory_()
        self._damaged = torch.zeros(samples, dtype=torch.bool).share_memory_()
        self._epoch = torch.full((), -1).share_memory_()
        self._rank = 0

    def set_epoch(self, epoch: int) -> None:
        self._epoch.fill_(epoch)

    def next(self, index: int) -> tuple[int, ...]:
        """What tells this read of a sample from its others."""
        if (epoch := int(self._epoch)) >= 0:
            return (epoch,)
        reads = int(self._reads[index])
        self._reads[index] = reads + 1
        # Each process counts only its own reads, and would repeat those of another.
        return (reads, rank, 0) if (rank := _rank() or self._rank) else (reads,)

    def mark_damaged(self, index: int) -> bool:
        """Whether that is news."""
        known = bool(self._damaged[index])
        self._damaged[index] = True
        return not known

    def damaged(self) -> list[int]:
        return list(self._damaged.nonzero()[:, 0].tolist())

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_rank": _rank() or self._rank}  # A spawned worker cannot ask.

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        for tensor in (self._reads, self._damaged, self._epoch):
            tensor.share_memory_()  # A plain copy has workers of its own.


def _rank() -> int:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return int(torch.distributed.get_rank())
    return int(os.environ.get("RANK", 0))
