"""A PyTorch data set that reads straight from the shards' memory maps and the recordings."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from torch.utils.data import Dataset

from signdata.errors import SigndataError, UsageError, some_of
from signdata.loading.alignment import Timeline, align, spread
from signdata.loading.batches import Batch, BatchIndices, Item, Padded
from signdata.loading.inputs import FeatureInput, GlossInput, GlossVocabulary, Input, KeypointInput
from signdata.loading.likeness import check_features, typical_value
from signdata.loading.passes import Passes
from signdata.loading.targets import Target, has_text, held_out, listed, needs_text
from signdata.loading.video import VideoAugmentation, VideoInput, is_video
from signdata.pose import Augmentation, KeypointPipeline
from signdata.pose.timing import commonest_rate, resample_frames, resampled_length
from signdata.schema.span import SLACK_FRAMES
from signdata.store import Corpus, Track
from signdata.video import VideoError

log = logging.getLogger(__name__)

# After so many more unreadable videos, it is the disk that has gone and not a file.
_STAND_INS = 8
_OUT_OF_STEP = "have inputs of different lengths or timings, or of no known frame rate,"

AnyAugmentation = Augmentation | VideoAugmentation


@dataclass(frozen=True)
class Counts:
    """How many of the selected samples a `SignDataset` uses, and why it leaves out the others.

    Attributes:
        used: Samples in the data set.
        without_input: Left out, because they lack an input.
        without_text: Left out, because they have no text.
        shortened: Among the used, those that are subsampled to `max_frames`.
        unknown_rate: Among the used, those that have no frame rate and so are not resampled.
        without_target: Left out, because they lack a target.
        misaligned: Left out, because their inputs and frame labels do not cover the same time.
    """

    used: int
    without_input: int
    without_text: int
    shortened: int
    unknown_rate: int
    without_target: int = 0
    misaligned: int = 0


class SignDataset(Dataset[Item]):
    """The samples of one or more corpora as a model's input and targets.

    It is a PyTorch `Dataset` of `Item`s. Samples that lack an input or a target are left out,
    with a warning that counts them.

    Args:
        corpora: What `signdata.open` returns, or a list of those.
        input: `"video"`, `"keypoints"`, `"glosses"`, or the name of a feature stream, a track or a
            small copy of the video. With a list of these, frame k of each shows the same moment.
        targets: What a batch holds beside the input, by name, as in `{"glosses": Glosses(train)}`.
        fps: The rate that samples are resampled to. By default it is the commonest rate of the
            first input in the whole data set, and so the same for every split.
        max_frames: Longer samples are subsampled evenly to this many frames.
        frames: Every sample gets exactly this many frames, evenly spaced.
        pipeline: How keypoints become numbers; by default `KeypointPipeline()`. `"raw"` gives them
            as they are stored.
        size: The width and height that video is scaled to.
        view: The camera of the video; by default `front`.
        crop: The part of the video to keep: x, y, width and height in pixels, or `"keypoints"` or
            a track's name for a box around the signer.
        augment: A `VideoAugmentation`, an `Augmentation` of keypoints, or a list of both.
        vocabulary: The numbers of glosses that are the input. Validation and test samples need the
            training set's `vocabulary`.
        require_text: Whether to leave out samples that have no text. By default they are, unless
            the targets are glosses or tiers and none of them reads the text.
        skip_damaged: Whether an unreadable video is left out of its batch, or is an error. By
            default it is an error for validation and test samples, whose score it would change.
        seed: Decides the augmentation, together with the epoch and the sample.

    Attributes:
        lengths: Each sample's number of frames, for `FrameBatchSampler`.
        width: The values in a frame of the first input; 0 for video and glosses.
        widths: The same for each input, by name.
        fps: The rate in use.
        counts: How many samples are used, and how many are left out for each reason.

    Examples:
        >>> import signdata
        >>> from signdata.loading import Glosses
        >>> train = signdata.open("signdata-demo/phoenix2014t", split="train")
        >>> data = SignDataset(train, "video", frames=8, targets={"glosses": Glosses(train)})
        >>> len(data), data[0].values.shape
        (180, (8, 224, 224, 3))
    """

    def __init__(
        self,
        corpora: Corpus | Sequence[Corpus],
        input: str | Sequence[str],
        *,
        targets: Mapping[str, Target] | None = None,
        fps: float | None = None,
        max_frames: int | None = None,
        frames: int | None = None,
        pipeline: KeypointPipeline | Literal["raw"] | None = None,
        size: tuple[int, int] = (224, 224),
        view: str | None = None,
        crop: tuple[int, int, int, int] | str | None = None,
        augment: AnyAugmentation | Sequence[AnyAugmentation] | None = None,
        vocabulary: GlossVocabulary | None = None,
        require_text: bool | None = None,
        skip_damaged: bool | None = None,
        seed: int = 0,
    ) -> None:
        self.corpora, self.targets = listed(corpora), dict(targets or {})
        self.input, self.max_frames, self.seed = input, max_frames, seed
        self._names = [input] if isinstance(input, str) else list(input)
        self._skip_damaged = not held_out(self.corpora) if skip_damaged is None else skip_damaged
        self._epochs_set: list[int] = []  # Each loader looks here for one that is new to it.
        if vocabulary is not None:
            self.vocabulary = vocabulary
        self._check(frames)
        self._aligned = len(self._names) > 1 or any(each.timed for each in self.targets.values())
        if "glosses" in self._names and (self._aligned or frames):
            raise UsageError("Glosses have no frames. Give them as a target, with Glosses().")

        changes = list(augment) if isinstance(augment, Sequence) else [augment] if augment else []
        self._inputs = {
            name: self._open(name, pipeline, changes, size, view, crop) for name in self._names
        }
        opened = [each[0] for each in self._inputs.values()]
        used_changes = {type(getattr(each, "augment", None)) for each in opened}
        if not used_changes.issuperset(map(type, changes)):
            raise UsageError(
                "Only keypoints that go through a pipeline can be augmented with an Augmentation, "
                "and only video with a VideoAugmentation."
            )
        self._reads_video = any(isinstance(each, VideoInput) for each in opened)
        if (view or crop) and not self._reads_video:
            raise UsageError("A view and a crop box are for video, which is not among the inputs.")
        self._by_number = self._reads_video or frames is not None
        self.widths = {name: each[0].width for name, each in self._inputs.items()}
        self.width = opened[0].width

        self.fps = None if input == "glosses" else self._usual_rate() if fps is None else fps
        self._rate_given = fps is not None or frames is not None
        if require_text is None:
            require_text = needs_text(self.targets.values())
        self._choose_samples(require_text, frames)
        self._augments = bool(changes)
        self._passes = Passes(len(self)) if changes or self._reads_video else None

    def _check(self, frames: int | None) -> None:
        limits = [count for count in (frames, self.max_frames) if count is not None]
        if not self.corpora or not self._names or min(limits, default=1) < 1:
            raise UsageError(
                "Give at least one corpus and input, and a max_frames or frames of at least 1."
            )
        if len(limits) > 1:
            raise UsageError("Give either frames, which every sample then has, or max_frames.")
        for name, target in self.targets.items():
            taken = name in Batch.__annotations__ or hasattr(Batch, name)
            if taken or name.removesuffix("_lengths") in self.targets.keys() - {name}:
                raise UsageError(f"A batch already has {name}. Give that target another name.")
            if not isinstance(target, Target):
                raise UsageError(f"The target {name} must be a Target, such as Texts(encode).")

    def _open(
        self,
        name: str,
        pipeline: KeypointPipeline | Literal["raw"] | None,
        changes: list[AnyAugmentation],
        size: tuple[int, int],
        view: str | None,
        crop: tuple[int, int, int, int] | str | None,
    ) -> list[Input]:
        """One input, of each corpus."""
        corpora, cure = self.corpora, ""
        inputs: list[Input]
        if name == "keypoints" or any(name in corpus.track_names for corpus in corpora):
            tracks = [corpus.track(None if name == "keypoints" else name) for corpus in corpora]
            augment = next((each for each in changes if isinstance(each, Augmentation)), None)
            if augment and self._aligned:  # Uneven speed would put them out of step.
                augment = augment.model_copy(update={"warp": 0.0})
            if pipeline == "raw":
                _require_one_kind(tracks)
                inputs = [KeypointInput(track, None, None) for track in tracks]
            else:
                steps = pipeline or KeypointPipeline()
                inputs = [KeypointInput(track, steps, augment) for track in tracks]
            cure = " KeypointPipeline(common=True) reads the points that they share."
        elif name == "glosses":
            inputs = [GlossInput(corpus, self.vocabulary) for corpus in corpora]
        elif all(is_video(corpus, name) for corpus in corpora):
            change = next((each for each in changes if isinstance(each, VideoAugmentation)), None)
            inputs = [VideoInput(corpus, name, view, size, crop, change) for corpus in corpora]
        else:
            inputs = [FeatureInput(corpus, name) for corpus in corpora]
        if len({each.width for each in inputs}) > 1:
            pairs = zip(corpora, inputs, strict=True)
            widths = ", ".join(f"{each.width} in {corpus.path}" for corpus, each in pairs)
            raise SigndataError(f"The input {name} must be equally wide, but is {widths}.{cure}")
        if len(inputs) > 1 and isinstance(inputs[0], FeatureInput):
            first, *others = (corpus.features(name) for corpus in corpora)
            typical = typical_value(first)
            for other in others:
                check_features(other, first.info, str(corpora[0].path), typical)
        return inputs

    def _choose_samples(self, require_text: bool, fixed: int | None) -> None:
        """Leave out those that cannot serve, and work out the lengths of the others."""
        inputs = self._inputs.values()
        frames = np.array([np.concatenate([each.frames for each in own]) for own in inputs])
        rates = np.array([np.concatenate([each.rates for each in own]) for own in inputs])
        everyone = np.ones(frames.shape[1], np.bool_)
        targets = [
            np.concatenate(list(map(target.present, self.corpora)))
            for target in self.targets.values()
        ]
        needs = {
            "without_input": frames.all(axis=0),
            "without_text": np.concatenate(list(map(has_text, self.corpora))) | (not require_text),
            "without_target": np.all([everyone, *targets], axis=0),
            "misaligned": self._in_step(frames, rates) if self._aligned else everyone,
        }
        kept, left_out = everyone, {}
        for reason, met in needs.items():
            left_out[reason], kept = int(np.sum(kept & ~met)), kept & met
        used = np.flatnonzero(kept)
        starts = np.cumsum([0, *map(len, self.corpora)])
        self._corpus_of = np.searchsorted(starts, used, side="right") - 1
        self._position = used - starts[self._corpus_of]

        lengths, own_rates = frames[0, used], rates[0, used]
        timed = own_rates > 0
        if self.fps is not None:
            lengths[timed] = resampled_length(lengths[timed], own_rates[timed], self.fps)
        self.whole_lengths: NDArray[np.int64] = lengths
        """Each sample's frames at `fps`, before `max_frames` or `frames` applies."""
        self.lengths: NDArray[np.int64] = np.minimum(lengths, self.max_frames or lengths)
        self.counts = Counts(
            used=len(used),
            shortened=int(np.sum(self.lengths < lengths)),
            unknown_rate=0 if self.fps is None or fixed else int(np.sum(~timed)),
            **left_out,
        )
        if fixed:
            self.lengths[:] = fixed
        resampled = timed & (own_rates.round(3) != self.fps)
        self._report(0 if self._rate_given else int(resampled.sum()))

    def _in_step(self, frames: NDArray[np.int64], rates: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Whether a sample's inputs cover the same time. With no rate, frames must match."""
        seconds, slack = frames / rates, SLACK_FRAMES / np.minimum(rates, rates[0])
        close = np.where(np.isnan(slack), frames == frames[0], abs(seconds - seconds[0]) <= slack)
        timings = [[t for each in own for t in each.timings()] for own in self._inputs.values()]
        one_timing = [len(set(own) - {None}) < 2 for own in zip(*timings, strict=True)]
        in_step: NDArray[np.bool_] = close.all(axis=0) & np.array(one_timing, np.bool_)
        if any(target.timed for target in self.targets.values()):
            in_step &= rates[0] > 0
        return in_step

    @cached_property
    def vocabulary(self) -> GlossVocabulary:
        """The numbers of the glosses, where they are the input."""
        if held_out(self.corpora):
            raise UsageError(
                "Held-out samples must number their glosses as training did. "
                "Pass vocabulary=training_data.vocabulary."
            )
        return GlossVocabulary.of(self.corpora)

    @cached_property
    def index(self) -> pa.Table:
        """The index rows of the samples in use, with the `corpus` and `position` each came from."""
        tables = [
            corpus.index.take(self._position[self._corpus_of == number])
            for number, corpus in enumerate(self.corpora)
        ]
        table = pa.concat_tables(tables).append_column("corpus", pa.array(self._corpus_of))
        return table.append_column("position", pa.array(self._position))

    def used(self) -> list[Corpus]:
        """The corpora, narrowed to the samples in use."""
        return [
            replace(corpus, rows=corpus.rows[self._position[self._corpus_of == number]])
            for number, corpus in enumerate(self.corpora)
        ]

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def damaged(self) -> list[str]:
        """The ids of the samples whose video could not be read so far, in any worker."""
        return list(map(self._id, self._passes.damaged() if self._passes else ()))

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass's augmentation that of `epoch`, with any number of workers.

        `make_loader` counts the epochs by itself. Under a plain `DataLoader`, a pass without this
        call draws its augmentation from PyTorch's random generator.
        """
        self._epochs_set.append(epoch)
        if self._passes:
            self._passes.set_epoch(epoch)

    def __getitem__(self, index: int) -> Item:
        return self._item(index, self._passes.next(index) if self._passes and self._augments else 0)

    def __getitems__(self, indices: list[int]) -> list[Item]:
        """A batch, without the samples whose video is damaged."""
        planned = indices if isinstance(indices, BatchIndices) else None
        items, failure = [], None
        for index in indices:
            try:
                if planned is None:
                    items.append(self[index])
                else:
                    items.append(self._item(index, planned.epoch, planned.filler))
            except VideoError as error:
                self._note_damage(index, failure := error)
        if items or failure is None:
            return items
        # Processes must take equally many steps, so a lost batch is replaced by a filler.
        for index in np.linspace(0, len(self) - 1, _STAND_INS).astype(int).tolist():
            try:
                return [self._item(index, 0, filler=True)]
            except VideoError as error:
                self._note_damage(index, error)
        raise VideoError(f"None of the videos that were tried can be read. {failure}")

    def _note_damage(self, index: int, error: VideoError) -> None:
        if not self._skip_damaged or self._passes is None:
            cure = " To go on without it, pass skip_damaged=True." if self._passes else ""
            raise VideoError(f"{self._id(index)}: {error}{cure}") from None
        if self._passes.mark_damaged(index):
            count = len(self._passes.damaged())
            log.warning("Left out %s (%d so far): %s", self._id(index), count, error)

    def _id(self, index: int) -> str:
        return str(self.corpora[self._corpus_of[index]].value("id", self._position[index]))

    def _item(self, index: int, epoch: int, filler: bool = False) -> Item:
        corpus, row = self._corpus_of[index], int(self._position[index])
        seed = (self.seed, epoch, index % len(self))
        inputs = [own[corpus] for own in self._inputs.values()]
        first: Any = inputs[0]
        times = None
        if self._aligned:
            timelines = [each.timeline(row) for each in inputs]
            times, numbers = align(timelines, self.lengths[index])
            arrays = [each.take(row, own, seed) for each, own in zip(inputs, numbers, strict=True)]
        elif timeline := _known_times(first, row):
            arrays = [first.take(row, timeline.spread(self.lengths[index]), seed)]
        elif self._by_number:
            arrays = [first.take(row, spread(first.frames[row], self.lengths[index]), seed)]
        else:
            arrays = [resample_frames(first.read(row, self.fps, seed), None, None, self.max_frames)]
        targets = {}
        for name, target in self.targets.items():
            value = target(self.corpora[corpus], row, times if target.timed else None)
            targets[name] = Padded(value, target.pad) if isinstance(value, np.ndarray) else value
        named = dict(zip(self._inputs, arrays, strict=True))
        return Item(index, arrays[0] if isinstance(self.input, str) else named, filler, targets)

    def statistics(self, max_samples: int = 512) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The mean and the standard deviation of each input value, for standardising.

        NaN is left out. A value that never varies, or is never seen, gets a deviation of 1.

        Args:
            max_samples: How many samples to read, evenly spaced over the data set.
        """
        if not isinstance(self.input, str) or self._reads_video:
            raise UsageError("Statistics are of one input alone, and not of video.")
        seen, total, squares = np.zeros((3, self.width))
        count = min(max_samples, len(self)) if self.width else 0
        for index in np.linspace(0, len(self) - 1, count):
            values = self._item(int(index), 0).values.astype(np.float64)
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
        rates = [each.whole_rates() for each in self._inputs[self._names[0]]]
        return commonest_rate(np.concatenate(rates))

    def _report(self, resampled: int) -> None:
        counts, first = self.counts, self._inputs[self._names[0]][0]
        where = ", ".join(f"{each.path} ({each.selection.describe()})" for each in self.corpora)
        boxed = isinstance(first, VideoInput) and isinstance(first.crop, Track)
        inputs = " or no ".join([*self._names, *["keypoints"] * boxed])
        targets = " or ".join(map(repr, self.targets))
        findings = [
            f"{count:,} {what}"
            for count, what in [
                (counts.without_input, f"have no {inputs} and are left out"),
                (counts.without_text, "have no text and are left out"),
                (counts.without_target, f"lack the target {targets} and are left out"),
                (counts.misaligned, f"{_OUT_OF_STEP} and are left out"),
                (resampled, f"are resampled to the commonest rate, {self.fps} frames a second"),
                (counts.shortened, f"are subsampled to {self.max_frames} frames"),
                (counts.unknown_rate, "have no known frame rate and are not resampled"),
            ]
            if count
        ]
        selected = sum(map(len, self.corpora))
        summary = f"Of {selected:,} samples in {where}, {'; '.join(findings) or 'none is usable'}."
        if not counts.used:
            cure = "Choose another input or selection"
            if counts.without_input and (boxed or isinstance(first, KeypointInput)):
                cure += ", or give these samples keypoints with `signdata keypoints`"
            elif counts.without_input and isinstance(first, FeatureInput):
                cure += ", or give these samples features with `signdata features`"
            elif counts.without_text:
                cure += ", or pass require_text=False"
            raise SigndataError(f"{summary} {cure}.")
        if findings:
            log.warning("%s", summary)


def _known_times(only: Input, row: int) -> Timeline | None:
    """Stored rows that meet no other input or label must load without the video they came from."""
    try:
        return only.uneven(row)
    except VideoError:
        return None


def _require_one_kind(tracks: list[Track]) -> None:
    kinds = (track.column("kind").drop_null().unique().to_pylist() for track in tracks)
    if len(set().union(*kinds)) > 1:
        folders = some_of([track.folder.root for track in tracks])
        raise UsageError(
            f"The selection from {folders} has both 2D and 3D "
            "keypoints, whose raw numbers do not mix. Select one kind, or use a KeypointPipeline."
        )
