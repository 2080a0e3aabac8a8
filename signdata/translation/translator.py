"""Translating videos, `.pose` files, data sets and arrays with a trained run."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from signdata import store
from signdata.devices import explaining_full_memory
from signdata.errors import SigndataError, UsageError, some_of
from signdata.loading import GlossVocabulary, resample_frames
from signdata.progress import track
from signdata.schema import Clip, Keypoints, Recording, Skeleton, Span
from signdata.selection import Selection
from signdata.store import Corpus
from signdata.translation import processes
from signdata.translation.data.compatibility import (
    check_features,
    check_skeleton,
    keypoints_of,
    warn_of_framing,
    with_trained_track,
)
from signdata.translation.data.examples import Examples, Load, Values
from signdata.translation.data.files import find_files, is_dataset, is_pose_file
from signdata.translation.data.long_inputs import (
    check_span,
    cut,
    most_frames,
    read_spans,
    require_sentence_length,
    seconds_of,
    span_name,
)
from signdata.translation.data.split import SplitData
from signdata.translation.decoding import alike_in_length, on_device, search
from signdata.translation.ensemble import check_partner
from signdata.translation.losses import encode
from signdata.translation.run import Run
from signdata.translation.search import Hypothesis, best
from signdata.translation.vocabulary import normalise

log = logging.getLogger(__name__)

_FILES_AT_ONCE = 64
_LESS_MEMORY = "use --device cpu"

Input = ArrayLike | Keypoints | Sequence[str] | str


@dataclass(frozen=True)
class Translation:
    id: str
    text: str
    log_probability: float


@dataclass(frozen=True)
class SpanTranslation(Translation):
    """Of the seconds from `start` to `end` of a recording."""

    start: float
    end: float


class Translator:
    """`language` chooses a multilingual run's output; by default a sample is put into its own.

    `feature_weights` is for videos, where the features were made with a checkpoint file.
    `ensemble` names further runs, such as other seeds, that choose each word together with `run`.
    """

    @explaining_full_memory(_LESS_MEMORY)
    def __init__(
        self,
        run: Run | str | os.PathLike[str],
        *,
        beams: int | None = None,
        length_penalty: float | None = None,
        language: str | None = None,
        device: str = "auto",
        feature_weights: str | Path | None = None,
        ensemble: Sequence[Run | str | os.PathLike[str]] = (),
    ) -> None:
        self.run = run = run if isinstance(run, Run) else Run(run)
        if not run.config.writes_text:
            raise UsageError(
                f"{run.path} is a sign2sem run, which predicts vectors and no text. Train "
                "sign2(sem+text) with start_from set to it."
            )
        self.beams = run.config.search.beams if beams is None else beams
        self.length_penalty = (
            run.record.length_penalty if length_penalty is None else length_penalty
        )
        if not 1 <= self.beams <= 100 or not 0 <= self.length_penalty <= 100:
            raise UsageError("Beams must be from 1 to 100, and the length penalty from 0 to 100.")
        self._language = language and self._known(language.lower())
        self._feature_weights = feature_weights
        self._checked: set[Skeleton] = set()
        self._device = processes.choose_device(device)
        self.ensemble = [each if isinstance(each, Run) else Run(each) for each in ensemble]
        for partner in self.ensemble:
            check_partner(run, partner)
        self._networks = [each.network().to(self._device) for each in (run, *self.ensemble)]
        for each in (run, *self.ensemble):
            if not each.record.finished:
                log.warning("%s is unfinished; these are its best weights so far.", each.path)

    def translate(
        self,
        source: Corpus | str | os.PathLike[str],
        selection: Selection | None = None,
        fps: float | None = None,
        *,
        start: float | None = None,
        end: float | None = None,
    ) -> list[Translation]:
        """A data set, a video file, a folder of frames, a `.pose` file, or a folder of those.

        `fps` is the rate of folders of frames and of `.pose` files that store none. `start` and
        `end` choose a part of one video or `.pose` file, in seconds. A file far longer than any
        training sample is refused.
        """
        if start is not None or end is not None:
            return [*self.translate_spans(source, [Span.of(start, end)], selection, fps)]
        if isinstance(source, Corpus):
            return self._translate_corpus(source.select(selection))
        if is_dataset(path := Path(source)):
            return self._translate_corpus(store.open(path, selection))
        files = self._find_files(path, selection)
        self._check_files(files, fps)
        return self._translate_each(
            list(files), lambda id: self._read(self._open(files[id], fps), Span(), id), "files"
        )

    def translate_spans(
        self,
        source: Corpus | str | os.PathLike[str],
        spans: Iterable[tuple[float, float]] | str | os.PathLike[str],
        selection: Selection | None = None,
        fps: float | None = None,
    ) -> list[SpanTranslation]:
        """Parts of one video, folder of frames or `.pose` file, each as a sentence of its own.

        `spans` are starts and ends in seconds, or an SRT or WebVTT file whose cues give them.
        A span that is given twice is translated once.
        """
        if isinstance(source, Corpus) or is_dataset(path := Path(source)):
            raise UsageError(
                "A data set's samples have their spans already. --start, --end, --spans and -o "
                "are for one video or .pose file."
            )
        if isinstance(spans, str | os.PathLike):
            spans = read_spans(Path(spans))
        wanted = [check_span(Span.of(*span)) for span in spans]
        if len(files := self._find_files(path, selection)) > 1:
            raise UsageError(
                f"{path} holds {len(files):,} recordings ({some_of(list(files), 3)}), but --start, "
                "--end, --spans and -o are for one. Give that one."
            )
        self._check_files(files, fps)
        ((name, file),) = files.items()
        whole = self._open(file, fps)
        if not (seconds := seconds_of(whole)):
            raise UsageError(f"{file} states no length in seconds. Give its rate with --fps.")
        named = {span_name(name, span): span for span in wanted}
        if not named:
            return []
        found = self._translate_each([*named], lambda id: self._read(whole, named[id], id), "spans")
        return [
            SpanTranslation(
                **asdict(each), start=named[each.id].start, end=min(named[each.id].end, seconds)
            )
            for each in found
        ]

    def _find_files(self, path: Path, selection: Selection | None) -> dict[str, Path]:
        if selection is not None and selection.criteria():
            raise UsageError(f"{path} is not a data set, so nothing can be selected from it.")
        return find_files(path, self.run.record.skeleton is not None)

    def translate_inputs(self, inputs: Sequence[Input], fps: float | None = None) -> list[str]:
        """`(frames, width)` arrays at `fps`, `Keypoints`, lists of glosses, or sem2text's texts."""
        ids = [f"input {number}" for number in range(len(inputs))]
        languages = [self.language_for(None)] * len(ids)
        if self.run.config.input.name is None:
            examples = self._sentences(ids, [str(text) for text in inputs], languages)
        else:
            values = [self._values(each, fps, id) for id, each in zip(ids, inputs, strict=True)]
            examples = self._arrays(ids, values)
        return [translation.text for translation in self._decode(examples)] if ids else []

    def _translate_corpus(self, corpus: Corpus) -> list[Translation]:
        record, settings = self.run.record, self.run.config.input
        if record.features is not None and record.features.name in corpus.feature_names:
            check_features(corpus, record.features, str(self.run.path))
            warn_of_framing(corpus, record.features, settings.fps)
        elif record.skeleton is not None:
            corpus = with_trained_track(corpus, record)
            self._check_skeleton(keypoints_of(corpus).skeleton, str(corpus.path))
        split = SplitData([corpus], record.config, glosses=record.glosses, require_text=False)
        if not split.ids:
            raise SigndataError(f"No selected sample of {corpus.path} has a text to rebuild.")
        languages = [self.language_for(language) for language in split.languages]
        if split.inputs is None:
            return self._decode(self._sentences(split.ids, split.texts, languages))
        # Not refused, since a score must cover every sample of its split.
        if len(long := np.flatnonzero(split.inputs.whole_lengths > most_frames(self.run))):
            log.warning(
                "Far longer than anything %s trained on, so not to be trusted: %s. Convert the "
                "data with a start and an end for each sentence.",
                self.run.path,
                some_of([split.ids[number] for number in long]),
            )
        return self._decode(self._signs(split.ids, languages, split.load, split.inputs.lengths))

    def _check_files(self, files: dict[str, Path], fps: float | None) -> None:
        from signdata.video import check_rate

        check_rate(fps)
        record, names = self.run.record, list(files)
        self._require_readable(files)
        rate = record.features.fps if record.features else record.config.input.fps
        if rate and not fps and (folders := [id for id in names if files[id].is_dir()]):
            raise UsageError(
                f"{self.run.path} takes {rate:g} frames a second, but a folder of frames "
                f"({some_of(folders, 3)}) stores no rate. Give it with --fps; PHOENIX's is 25."
            )
        self.language_for(None)  # fail before the slow part

    def _translate_each(
        self, names: list[str], read: Callable[[str], Values], unit: str
    ) -> list[Translation]:
        """Among several, one that cannot be read is named and left out."""
        translations = []
        with track(f"Reading {unit}", len(names), unit) as advance:
            for first in range(0, len(names), _FILES_AT_ONCE):
                values = {}
                for id in names[first : first + _FILES_AT_ONCE]:
                    try:
                        values[id] = read(id)
                    except SigndataError as error:
                        if len(names) == 1:
                            raise
                        log.warning("%s is left out. %s", id, error)
                    advance(1)
                if values:
                    translations += self._decode(self._arrays([*values], [*values.values()]))
        if not translations:
            raise SigndataError(f"None of the {len(names):,} {unit} could be translated.")
        return translations

    def _require_readable(self, files: dict[str, Path]) -> None:
        """What would fail for every file fails once, here."""
        record, reads = self.run.record, self.run.config.input.name or "sentences"
        poses = [path for path in files.values() if is_pose_file(path)]
        if record.skeleton is None and (poses or record.features is None):
            raise UsageError(
                f"{self.run.path} reads {reads}, which signdata cannot get from "
                f"{'a .pose file' if poses else 'a video'}. Give it a converted data set."
            )
        if len(poses) < len(files):
            self._extractor  # noqa: B018

    def _open(self, path: Path, fps: float | None) -> Recording | Keypoints:
        from signdata.video import recording_at

        if not is_pose_file(path):
            return recording_at(path, fps)
        from signdata.formats.pose import read_pose

        keypoints = read_pose(path.read_bytes(), str(path))
        if not (keypoints.fps or fps) and self.run.config.input.fps:
            raise UsageError(f"{path} states no frame rate. Give it with --fps.")
        return keypoints.replace(fps=keypoints.fps or fps)

    def _read(self, source: Recording | Keypoints, span: Span, id: str) -> Values:
        part = cut(source, span, id)
        if isinstance(part, Keypoints):
            return self._values(part, None, id)
        if part.duration and (own_rate := self.run.config.input.fps):  # before the slow part
            require_sentence_length(self.run, round(part.duration * own_rate), id)
        features = self.run.record.features
        rate = (features and features.fps) or part.recording.info.fps
        return self._values(self._extractor(part), rate, id)

    @cached_property
    def _extractor(self) -> Callable[[Clip], Input]:
        """Makes a video's input as the training data's was made."""
        record = self.run.record
        if record.features is not None:
            from signdata.features import Featurizer

            return Featurizer(record.features, self._feature_weights, str(self._device))
        from signdata.keypoints import MEDIAPIPE_543, PoseEstimator

        self._check_skeleton(MEDIAPIPE_543, "a video")
        # Keypoints that came with a corpus have no recipe, and get the usual one.
        extracted = (info for info in record.tracks if info and PoseEstimator.can_repeat(info))
        if (recipe := next(extracted, None)) and (crop := recipe.provenance.get("crop")):
            log.info("The signer is looked for in the box %s, as in training.", crop)
        if not recipe and not record.config.input.augmentation:
            log.warning(
                "%s learnt from keypoints that were made otherwise than a video's will be, and "
                "may read these less well. A run trained with [input.augmentation] copes better.",
                self.run.path,
            )
        return PoseEstimator(recipe)

    def _check_skeleton(self, found: Skeleton, where: str) -> None:
        if (expected := self.run.record.skeleton) and found not in self._checked:
            pipeline = self.run.config.input.keypoints
            check_skeleton(found, where, expected, str(self.run.path), pipeline)
            self._checked.add(found)

    def _keypoint_values(self, keypoints: Keypoints, fps: float | None, id: str) -> Values:
        settings = self.run.config.input
        self._check_skeleton(keypoints.skeleton, id)
        values = settings.keypoints(keypoints.replace(fps=keypoints.fps or fps), settings.fps)
        if len(values) and np.isnan(values).all():
            raise SigndataError(f"Nobody is seen in {id}, so there is nothing to translate.")
        return values

    def _values(self, given: Input, fps: float | None, id: str) -> Values:
        record, settings = self.run.record, self.run.config.input
        if settings.name == "glosses":
            glosses = given.split() if isinstance(given, str) else np.asarray(given, str).tolist()
            values = np.array(GlossVocabulary(record.glosses).encode(glosses), np.int64)
        else:
            if isinstance(given, Keypoints):
                given, fps = self._keypoint_values(given, fps, id), None
            values = resample_frames(np.ascontiguousarray(given, np.float32), fps, settings.fps)
            if values.shape[1:] != (record.sizes.input,):
                wanted = f"(frames, {record.sizes.input})"
                raise SigndataError(f"{id} has the shape {values.shape}; this run reads {wanted}.")
        if not len(values):
            raise SigndataError(f"{id} is empty, so there is nothing to translate.")
        require_sentence_length(self.run, len(values), id)
        if len(values) > settings.max_frames:
            log.warning(
                "%s is subsampled from %d to %d frames.", id, len(values), settings.max_frames
            )
        return resample_frames(values, None, None, settings.max_frames)

    def _arrays(self, ids: list[str], values: list[Values]) -> Examples:
        languages = [self.language_for(None)] * len(ids)
        lengths = np.array([len(each) for each in values])
        return self._signs(ids, languages, lambda some, _: [values[n] for n in some], lengths)

    def _signs(
        self, ids: list[str], languages: list[str], load: Load, lengths: NDArray[np.int64]
    ) -> Examples:
        texts = [""] * len(ids)
        return Examples.of(ids, texts, languages, self.run.vocabulary, load=load, lengths=lengths)

    def _sentences(self, ids: list[str], texts: list[str], languages: list[str]) -> Examples:
        texts = [normalise(text, self.run.config.text.lowercase) for text in texts]
        teacher = self.run.teacher(self._device)
        teacher.learn(texts, keep=False)
        return Examples.of(ids, texts, languages, self.run.vocabulary, teacher=teacher)

    @torch.no_grad()
    @explaining_full_memory(_LESS_MEMORY)
    def _decode(self, examples: Examples) -> list[Translation]:
        networks, vocabulary = self._networks, self.run.vocabulary
        longest = self.run.record.longest_output
        chosen: dict[int, Hypothesis] = {}
        # In float32, so that a translation does not depend on what it is batched with.
        with (
            processes.computing(self._device),
            track("Translating", len(examples.ids)) as advance,
        ):
            groups = alike_in_length(examples, networks[0], self._device, self.beams)
            for indices, batch in on_device(examples, groups, self._device):
                memories = {network: encode(network, batch).memory for network in networks}
                found = search(memories, vocabulary, batch, self.beams, longest)
                for index, hypotheses in zip(indices, found, strict=True):
                    if not hypotheses:
                        raise SigndataError(
                            f"The input of {examples.ids[index]} is infinite, or far beyond what "
                            "training saw. Repair it, or leave it out."
                        )
                    chosen[index] = best(hypotheses, self.length_penalty)
                advance(len(indices))
        if cut_off := [examples.ids[index] for index, each in chosen.items() if not each.ended]:
            log.warning("Cut off at %d tokens: the translation of %s.", longest, some_of(cut_off))
        return [
            Translation(examples.ids[index], vocabulary.decode(each.tokens), each.log_probability)
            for index, each in sorted(chosen.items())
        ]

    def language_for(self, own: str | None) -> str:
        """What a sample in the language `own` is translated into."""
        languages = self.run.record.languages
        if self._language or len(languages) == 1:
            return self._language or languages[0]
        return self._known(own)

    def _known(self, language: str | None) -> str:
        languages = self.run.record.languages
        if language is None or language not in languages:
            other = f", not {language}" if language else ""
            raise UsageError(
                f"{self.run.path} writes {', '.join(languages)}{other}. Choose with --language."
            )
        return language
