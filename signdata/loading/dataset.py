"""A PyTorch data set that reads straight from the shards' memory maps."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset

from signdata.errors import SigndataError, UsageError, some_of
from signdata.loading.batches import BatchIndices, FrameBatchSampler, Item, collate
from signdata.loading.inputs import FeatureInput, GlossInput, GlossVocabulary, Input, KeypointInput
from signdata.pose import Augmentation, KeypointPipeline
from signdata.pose.timing import commonest_rate, resample_frames, resampled_length
from signdata.store import Corpus, Track

log = logging.getLogger(__name__)

_HELD_OUT = ({"validation"}, {"test"}, {"validation", "test"})


@dataclass(frozen=True)
class Counts:
    """The first three add up to the selection. The last two are among the used samples."""

    used: int
    without_input: int
    without_text: int
    shortened: int
    unknown_rate: int


class SignDataset(Dataset[Item]):
    """`input` is `keypoints`, `glosses`, or the name of a feature stream or of a track.

    Keypoints go through `pipeline`, by default `KeypointPipeline()`; `"raw"` gives them as stored.
    Samples are resampled to `fps`, by default the commonest rate in the whole data sets, which is
    the same for every split. Those still longer than `max_frames` are subsampled evenly.
    Augmentation depends on the seed, the epoch and the sample alone, so neither workers nor
    resuming change it.
    """

    def __init__(
        self,
        corpora: Corpus | Sequence[Corpus],
        input: str,
        *,
        fps: float | None = None,
        max_frames: int | None = None,
        pipeline: KeypointPipeline | Literal["raw"] | None = None,
        augment: Augmentation | None = None,
        vocabulary: GlossVocabulary | None = None,
        require_text: bool = True,
        seed: int = 0,
    ) -> None:
        self.corpora = [corpora] if isinstance(corpora, Corpus) else list(corpora)
        if not self.corpora or (max_frames is not None and max_frames < 1):
            raise UsageError("Give at least one corpus, and a max_frames of at least 1 or None.")
        self._reads_keypoints = input == "keypoints" or any(
            input in corpus.track_names for corpus in self.corpora
        )
        if augment is not None and (not self._reads_keypoints or pipeline == "raw"):
            raise UsageError("Only keypoints that go through a pipeline can be augmented.")
        self.input, self.max_frames, self.seed = input, max_frames, seed
        if vocabulary is not None:
            self.vocabulary = vocabulary
        if self._reads_keypoints and pipeline == "raw":
            _require_one_kind([self._track(corpus) for corpus in self.corpora])
        self._pipeline = None if pipeline == "raw" else pipeline or KeypointPipeline()
        self._inputs = self._open_inputs(augment)
        self.width = self._inputs[0].width

        frames = np.concatenate([each.frames for each in self._inputs])
        has_text = np.concatenate([_has_text(corpus) for corpus in self.corpora])
        used = np.flatnonzero((frames > 0) & (has_text | (not require_text)))
        starts = np.cumsum([0, *map(len, self.corpora)])
        self._corpus_of = np.searchsorted(starts, used, side="right") - 1
        self._position = used - starts[self._corpus_of]

        rates = np.concatenate([each.rates for each in self._inputs])[used]
        self.fps = None if input == "glosses" else self._usual_rate() if fps is None else fps
        lengths, timed = frames[used], rates > 0
        if self.fps is not None:
            lengths[timed] = resampled_length(lengths[timed], rates[timed], self.fps)
        self.lengths: NDArray[np.int64] = np.minimum(lengths, max_frames or lengths)
        self.counts = Counts(
            used=len(used),
            without_input=int(np.sum(frames == 0)),
            without_text=int(np.sum(frames > 0)) - len(used),
            shortened=int(np.sum(self.lengths < lengths)),
            unknown_rate=0 if self.fps is None else int(np.sum(~timed)),
        )
        self._report()

    @cached_property
    def vocabulary(self) -> GlossVocabulary:
        if {split for corpus in self.corpora for split in corpus.splits} in _HELD_OUT:
            raise UsageError(
                "Held-out samples must number their glosses as training did. "
                "Pass vocabulary=training_data.vocabulary."
            )
        distinct = (pc.list_flatten(corpus.column("glosses")).unique() for corpus in self.corpora)
        return GlossVocabulary.build(glosses.to_pylist() for glosses in distinct)

    @cached_property
    def index(self) -> pa.Table:
        """The index rows of the samples in use, with the `corpus` and `position` each came from."""
        tables = [
            corpus.index.take(self._position[self._corpus_of == number])
            for number, corpus in enumerate(self.corpora)
        ]
        table = pa.concat_tables(tables).append_column("corpus", pa.array(self._corpus_of))
        return table.append_column("position", pa.array(self._position))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> Item:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[Item]:
        batch = indices if isinstance(indices, BatchIndices) else BatchIndices(indices)
        items = []
        for index in batch:
            source, row = self._inputs[self._corpus_of[index]], int(self._position[index])
            values = source.read(row, self.fps, (self.seed, batch.epoch, index % len(self)))
            values = resample_frames(values, None, None, self.max_frames)
            items.append(Item(index, values, batch.filler))
        return items

    def statistics(self, max_samples: int = 512) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Mean and standard deviation of each input value, over evenly spaced samples.

        NaN is left out. A value that never varies, or is never seen, gets a deviation of 1.
        """
        seen, total, squares = np.zeros((3, self.width))
        count = min(max_samples, len(self)) if self.width else 0
        for index in np.linspace(0, len(self) - 1, count):
            values = self[int(index)].values.astype(np.float64)
            missing = ~np.isfinite(values)
            values[missing] = 0
            seen += len(values) - missing.sum(axis=0)
            total += values.sum(axis=0)
            squares += np.einsum("fw,fw->w", values, values)
        mean = total / np.maximum(seen, 1)
        deviation = np.sqrt(np.maximum(squares / np.maximum(seen, 1) - mean**2, 0))
        deviation[deviation <= 1e-6 * np.maximum(np.abs(mean), 1)] = 1
        return mean.astype(np.float32), deviation.astype(np.float32)

    def _usual_rate(self) -> float | None:
        """Of the whole data sets, whose other samples may be stale without harm."""
        rates = [each.whole_rates() for each in self._inputs]
        return commonest_rate(np.concatenate(rates))

    def _track(self, corpus: Corpus) -> Track:
        return corpus.track(None if self.input == "keypoints" else self.input)

    def _open_inputs(self, augment: Augmentation | None) -> list[Input]:
        corpora = self.corpora
        inputs: list[Input]
        if self._reads_keypoints:
            inputs = [KeypointInput(self._track(each), self._pipeline, augment) for each in corpora]
        elif self.input == "glosses":
            inputs = [GlossInput(corpus, self.vocabulary) for corpus in corpora]
        else:
            inputs = [FeatureInput(corpus, self.input) for corpus in corpora]
        if len({each.width for each in inputs}) > 1:
            pairs = zip(corpora, inputs, strict=True)
            widths = ", ".join(f"{each.width} in {corpus.path}" for corpus, each in pairs)
            cure = " KeypointPipeline(common=True) reads the points that they share."
            raise SigndataError(
                f"The input {self.input} must be equally wide, but is {widths}."
                + cure * self._reads_keypoints
            )
        return inputs

    def _report(self) -> None:
        counts = self.counts
        selected = counts.used + counts.without_input + counts.without_text
        where = ", ".join(f"{each.path} ({each.selection.describe()})" for each in self.corpora)
        findings = [
            f"{count:,} {what}"
            for count, what in [
                (counts.without_input, f"have no {self.input} and are left out"),
                (counts.without_text, "have no text and are left out"),
                (counts.shortened, f"are subsampled to {self.max_frames} frames"),
                (counts.unknown_rate, "have no known frame rate and are not resampled"),
            ]
            if count
        ]
        summary = f"Of {selected:,} samples in {where}, {'; '.join(findings) or 'none is usable'}."
        if not counts.used:
            cure = "Choose another input or selection"
            if counts.without_input and self._reads_keypoints:
                cure += ", or give these samples keypoints with `signdata keypoints`"
            elif counts.without_input and self.input != "glosses":
                cure += ", or give these samples features with `signdata features`"
            raise SigndataError(f"{summary} {cure}.")
        if findings:
            log.warning("%s", summary)


def make_loader(
    data: SignDataset,
    sampler: FrameBatchSampler,
    *,
    workers: int = 0,
    pin_memory: bool = False,
    dtype: torch.dtype | None = torch.float32,
) -> DataLoader[Item]:
    """A `DataLoader` of `Batch`es."""
    return DataLoader(
        data,
        batch_sampler=sampler,
        collate_fn=partial(collate, dtype=dtype),
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=pin_memory,
        # Without one, starting an epoch draws from the global generator and spoils exact resuming.
        generator=torch.Generator(),
    )


def _require_one_kind(tracks: list[Track]) -> None:
    kinds = (track.column("kind").drop_null().unique().to_pylist() for track in tracks)
    if len(set().union(*kinds)) > 1:
        folders = some_of([track.folder.root for track in tracks])
        raise UsageError(
            f"The selection from {folders} has both 2D and 3D "
            "keypoints, whose raw numbers do not mix. Select one kind, or use a KeypointPipeline."
        )


def _has_text(corpus: Corpus) -> NDArray[np.bool_]:
    lengths: NDArray[np.int32] = pc.binary_length(corpus.column("text")).fill_null(0).to_numpy()
    return lengths > 0
