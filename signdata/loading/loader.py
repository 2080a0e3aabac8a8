"""The `DataLoader` that joins a data set to its sampler, and follows a trainer's epochs."""

from collections.abc import Iterator
from functools import partial

import torch
from torch.utils.data import DataLoader

from signdata.errors import UsageError
from signdata.loading.batches import Batch, FrameBatchSampler, Item, collate
from signdata.loading.dataset import SignDataset


class _Loader(DataLoader[Item]):
    batch_sampler: FrameBatchSampler
    _epochs_seen = 0

    def set_epoch(self, epoch: int) -> None:
        """Where Hugging Face's `Trainer` says which epoch it is in."""
        self.batch_sampler.set_epoch(epoch)

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        # Workers start at the first batch: on resuming, Lightning sets the epoch after this call.
        epochs = getattr(self.dataset, "_epochs_set", [])
        if len(epochs) > self._epochs_seen and not self.batch_sampler.epoch_given:
            self.batch_sampler.set_epoch(epochs[-1])
        self._epochs_seen = len(epochs)
        yield from super().__iter__()


def make_loader(
    data: SignDataset,
    sampler: FrameBatchSampler,
    *,
    workers: int = 0,
    pin_memory: bool = False,
    dtype: torch.dtype | None = torch.float32,
) -> DataLoader[Item]:
    """A `DataLoader` that gives `Batch`es. Each pass over it is the next epoch.

    Args:
        data: The samples.
        sampler: Which of them go together. Make it from `data.lengths`.
        workers: Processes that read ahead. With 0, the training process reads.
        pin_memory: Whether batches are put where a GPU fetches them fastest.
        dtype: The type of features and keypoints. `None` keeps the stored one, such as float16.

    Examples:
        >>> import signdata
        >>> train = signdata.open("signdata-demo/phoenix2014t", split="train")
        >>> data = SignDataset(train, "video", frames=8, size=(64, 64))
        >>> loader = make_loader(data, FrameBatchSampler(data.lengths, max_frames=32))
        >>> next(iter(loader)).inputs.shape
        torch.Size([4, 8, 64, 64, 3])
    """
    if sampler.samples != len(data):
        raise UsageError(
            f"The sampler has {sampler.samples:,} samples and the data set {len(data):,}. "
            "Make it from this data set's lengths."
        )
    return _Loader(
        data,
        batch_sampler=sampler,
        collate_fn=partial(collate, dtype=dtype),
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=pin_memory,
        # Without one, starting an epoch draws from the global generator and spoils exact resuming.
        generator=torch.Generator(),
    )
