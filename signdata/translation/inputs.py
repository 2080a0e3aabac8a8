"""Videos, keypoints, arrays, glosses and sentences as the numbers that a run's network reads."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from signdata.errors import SigndataError, UsageError, some_of
from signdata.loading import GlossVocabulary, resample_frames
from signdata.loading.alignment import uneven_timeline
from signdata.loading.likeness import check_features
from signdata.schema import FRONT_VIEW, Clip, Keypoints, Recording, Skeleton, Span, StreamInfo
from signdata.store import Corpus
from signdata.text import canonical
from signdata.translation.data.compatibility import (
    check_framing,
    check_skeleton,
    keypoints_of,
    with_trained_track,
)
from signdata.translation.data.examples import Values
from signdata.translation.data.long_inputs import require_sentence_length
from signdata.translation.data.split import text_input
from signdata.translation.input_files import is_pose_file, video_beside
from signdata.translation.run import Run
from signdata.translation.spans import cut
from signdata.translation.vocabulary import normalise, unknown_words

log = logging.getLogger(__name__)

Input = ArrayLike | Keypoints | Sequence[str] | str
Extract = Callable[[Clip], Values | Keypoints]


class InputReader:
    """Prepares input as the run's training data was prepared, and refuses what is unlike it."""

    def __init__(self, run: Run, device: str, feature_weights: str | Path | None) -> None:
        self._run, self._device, self._feature_weights = run, device, feature_weights
        self._checked: set[Skeleton] = set()

    def check_files(self, files: dict[str, Path], fps: float | None) -> None:
        """What would fail for every file fails once, here."""
        from signdata.video import check_rate

        check_rate(fps)
        run, record = self._run, self._run.record
        poses = [path for path in files.values() if is_pose_file(path)]
        if record.skeleton is None and (poses or record.features is None):
            cure = "Give it a converted data set"
            if run.config.source != "signs":
                cure += ", a text file, or a sentence in quotes"
            raise UsageError(
                f"{run.path} reads {run.config.input.name or 'sentences'}, which signdata cannot "
                f"get from {'a .pose file' if poses else 'a video'}. {cure}."
            )
        if len(poses) < len(files):
            self._extractor  # noqa: B018
        rate = record.features.fps if record.features else record.config.input.fps
        if rate and not fps and (folders := [id for id in files if files[id].is_dir()]):
            raise UsageError(
                f"{run.path} takes {rate:g} frames a second, but a folder of frames "
                f"({some_of(folders, 3)}) stores no rate. Give it with --fps; PHOENIX's is 25."
            )

    def open(
        self, path: Path, fps: float | None, for_others: bool = False
    ) -> Recording | Keypoints:
        """If `fps` is `for_others` too, a file that has another rate keeps it."""
        from signdata.video import recording_at

        opened = self._open_pose(path, fps) if is_pose_file(path) else recording_at(path, fps)
        if not for_others:
            own = opened.fps if isinstance(opened, Keypoints) else opened.info.fps
            require_same_rate(str(path), own, fps)
        return opened

    def _open_pose(self, path: Path, fps: float | None) -> Keypoints:
        """It goes by the clock of the video beside it, as it does in a conversion."""
        from signdata.formats.pose import read_pose
        from signdata.keypoints.placing import by_frames_of, exact_rate
        from signdata.video import VideoError, recording_at

        keypoints = read_pose(path.read_bytes(), str(path))
        keypoints = keypoints.replace(fps=exact_rate(keypoints.fps, fps))
        if video := video_beside(path):
            try:
                keypoints = by_frames_of(keypoints, recording_at(video))
            except VideoError as error:
                log.warning("%s goes by its own rate. %s", path, error)
        if not keypoints.fps and self._run.config.input.fps:
            raise UsageError(f"{path} states no frame rate. Give it with --fps.")
        return keypoints

    def read(self, source: Recording | Keypoints, span: Span, id: str) -> Values:
        part = cut(source, span, id)
        if isinstance(part, Keypoints):
            return self.values(part, None, id)
        return self._extracted(part, self._extractor, self._run.record.features, id)

    def checked(self, corpus: Corpus) -> Corpus:
        """With the track that the run reads, if its input means what it meant in training."""
        record = self._run.record
        if record.features is not None and record.features.name in corpus.feature_names:
            features = corpus.features(record.features.name)
            check_features(features, record.features, str(self._run.path), record.typical_value)
            check_framing(corpus, record.features, record)
        elif record.skeleton is not None:
            corpus = with_trained_track(corpus, record)
            if (track := keypoints_of(corpus)).frame_counts.any():
                self._check_skeleton(track.skeleton, str(corpus.path))
        return corpus

    def missing(
        self, corpus: Corpus
    ) -> tuple[NDArray[np.bool_], Callable[[str], Values], dict[str, float | None]]:
        """The samples whose input must be made from video, what makes it, and their seconds.

        It is made like the input that the data set has for other samples, or else like the run's.
        The seconds are those of each video, which need not last as long as its sample. A sample
        that is not among them has no video either.
        """
        record, recipe = self._run.record, self._recipe
        stored = np.ones(len(corpus), np.bool_)
        if record.features is not None:
            stored[:] = False
            if record.features.name in corpus.feature_names:
                features = corpus.features(record.features.name)
                stored, recipe = features.frame_counts > 0, features.info
            if not stored.all():
                from signdata.features import Featurizer

                stored |= not (recipe and Featurizer.can_repeat(recipe))
        elif record.skeleton is not None:
            track = keypoints_of(corpus)
            stored = track.frame_counts > 0
            if stored.any() or corpus.chosen_track:
                recipe = track.info
                stored |= not _can_estimate_like(recipe)
        view = recipe.views[0] if recipe and recipe.views else FRONT_VIEW
        ids, positions = corpus.ids, np.flatnonzero(~stored).tolist()
        clips = {ids[each]: clip for each in positions if (clip := corpus.clips(each).get(view))}
        if record.features and not clips and record.features.name not in corpus.feature_names:
            cause = (
                "They were made outside signdata, so add them with `signdata features import`"
                if stored.all()
                else f"Its samples have no {view} video to make them from"
            )
            raise SigndataError(
                f"{self._run.path} reads the features {record.features.name!r}, which "
                f"{corpus.path} lacks. {cause}."
            )
        extract = self._extractor_like(recipe) if clips else None

        def read(id: str) -> Values:
            assert extract is not None  # only samples with a clip are read
            return self._extracted(clips[id], extract, recipe if record.features else None, id)

        return ~stored & bool(clips), read, {id: clip.duration for id, clip in clips.items()}

    def values(self, given: Input, fps: float | None, id: str, language: str = "") -> Values:
        """`language` is that of a sentence."""
        record, settings = self._run.record, self._run.config.input
        if record.config.source == "text":
            text = normalise(str(given), record.config.text.lowercase)
            self.check_known(text.split(), id)
            values = text_input(self._run.vocabulary, text, language) if text else np.empty(0)
        elif record.config.source == "glosses":
            glosses = given.split() if isinstance(given, str) else np.asarray(given, str).tolist()
            if unlisted := set(glosses) - self._glosses:
                glosses = [canonical(each) if each in unlisted else each for each in glosses]
            self.check_known(glosses, id)
            values = np.array(GlossVocabulary(record.glosses).encode(glosses), np.int64)
        else:
            if isinstance(given, Keypoints):
                given, fps = self._keypoint_values(given, fps, id), None
            values = resample_frames(np.ascontiguousarray(given, np.float32), fps, settings.fps)
            if values.shape[1:] != (record.sizes.input,):
                wanted = f"(frames, {record.sizes.input})"
                raise SigndataError(f"{id} has the shape {values.shape}; this run reads {wanted}.")
            if len(values) and np.isnan(values).all():
                raise SigndataError(f"Nobody is seen in {id}, so there is nothing to translate.")
        if not len(values):
            raise SigndataError(f"{id} is empty, so there is nothing to translate.")
        require_sentence_length(self._run, len(values), id)
        if record.config.source == "text":
            return values
        if len(values) > settings.max_frames:
            log.warning(
                "%s is subsampled from %d to %d frames.", id, len(values), settings.max_frames
            )
        return resample_frames(values, None, None, settings.max_frames)

    def check_known(self, words: Sequence[str], name: str, *, one_sentence: bool = True) -> None:
        """A network writes fluently whatever it is given, so most words must be known to it.

        A data set is refused only if it is plainly in another language or convention, since a
        small corpus's held-out samples do have many new words.
        """
        run, distinct = self._run, dict.fromkeys(words)
        if run.config.source == "text":
            what, unknown = "words", unknown_words(run.vocabulary, distinct)
        else:
            what, unknown = "glosses", [word for word in distinct if word not in self._glosses]
        if not unknown:
            return
        count = sum(map(set(unknown).__contains__, words))
        found = f"{run.path} does not know {count:,} of the {len(words):,} {what} of {name}"
        if count > (len(words) / 2 if one_sentence else max(0.8 * len(words), 20)):
            raise SigndataError(
                f"{found} ({some_of(unknown)}). Check the language, the spelling and the case."
            )
        log.warning("%s: %s.", found, some_of(unknown))

    @cached_property
    def _glosses(self) -> set[str]:
        return set(self._run.record.glosses)

    def _extracted(
        self, clip: Clip, extract: Extract, features: StreamInfo | None, id: str
    ) -> Values:
        own_rate, seconds = self._run.config.input.fps, clip.duration or 0
        count = round(seconds * (own_rate or 0))
        require_sentence_length(self._run, count, id)  # before the slow part
        rows, rate = extract(clip), features.fps if features else None
        if rate or isinstance(rows, Keypoints):
            return self.values(rows, rate or clip.recording.info.fps, id)
        # There is a row for each frame, and a phone's frames are unevenly timed.
        if count and (timeline := uneven_timeline(clip, len(rows))):
            return self.values(rows[timeline.spread(count)], own_rate, id)
        return self.values(rows, clip.recording.info.fps, id)

    @cached_property
    def _recipe(self) -> StreamInfo | None:
        """How the run's input was made. Keypoints that came with a corpus have none."""
        record = self._run.record
        return record.features or next(filter(_can_estimate_like, record.tracks), None)

    @cached_property
    def _extractor(self) -> Extract:
        return self._extractor_like(self._recipe)

    def _extractor_like(self, recipe: StreamInfo | None) -> Extract:
        record = self._run.record
        if record.features is not None:
            from signdata.features import Featurizer

            return Featurizer(recipe, self._feature_weights, self._device)
        from signdata.keypoints import MEDIAPIPE_543, PoseEstimator

        self._check_skeleton(MEDIAPIPE_543, "a video")
        if recipe and (crop := recipe.provenance.get("crop")):
            log.info("The signer is looked for in the box %s, as in training.", crop)
        if not recipe and not record.config.input.augmentation:
            log.warning(
                "%s learnt from keypoints that were made otherwise than a video's will be, and "
                "may read these less well. A run trained with [input.augmentation] copes better.",
                self._run.path,
            )
        return PoseEstimator(recipe)

    def _check_skeleton(self, found: Skeleton, where: str) -> None:
        if (expected := self._run.record.skeleton) and found not in self._checked:
            pipeline = self._run.config.input.keypoints
            check_skeleton(found, where, expected, str(self._run.path), pipeline)
            self._checked.add(found)

    def _keypoint_values(self, keypoints: Keypoints, fps: float | None, id: str) -> Values:
        settings = self._run.config.input
        self._check_skeleton(keypoints.skeleton, id)
        return settings.keypoints(keypoints.replace(fps=keypoints.fps or fps), settings.fps)


def takes_rate(path: Path, fps: float | None) -> bool:
    """Whether it is a folder of frames, or a `.pose` file that lacks this rate or rounds it."""
    if not fps or not is_pose_file(path):
        return path.is_dir()
    from signdata.formats.pose import read_pose
    from signdata.keypoints.placing import exact_rate

    try:
        stated = read_pose(path.read_bytes(), str(path)).fps
    except SigndataError:
        return False  # Its turn will come, and name the fault.
    return exact_rate(stated, fps) != stated


def require_same_rate(name: str, own: float | None, given: float | None) -> None:
    """Rounding changes a rate by less than 1."""
    if own and given and abs(own - given) >= 1:
        raise UsageError(
            f"{name} has {own:g} frames a second, but --fps says {given:g}. Leave --fps out to go "
            "by its own rate, or correct the file if that is wrong."
        )


def _can_estimate_like(track: StreamInfo | None) -> bool:
    if track is None:
        return False
    from signdata.keypoints import PoseEstimator

    return PoseEstimator.can_repeat(track)
