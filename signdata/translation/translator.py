"""Translating videos, `.pose` files, data sets, sentences and arrays with a trained run."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress, starmap
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from signdata import store
from signdata.devices import explaining_full_memory
from signdata.errors import SigndataError, UsageError, some_of
from signdata.progress import track
from signdata.schema import Keypoints, Span
from signdata.selection import Selection
from signdata.store import Corpus
from signdata.translation import processes
from signdata.translation.data.compatibility import check_partner, check_successor
from signdata.translation.data.examples import Examples, Inputs, Values
from signdata.translation.data.long_inputs import most_frames
from signdata.translation.data.split import SplitData
from signdata.translation.decoding import (
    LESS_MEMORY,
    Decoding,
    Seconds,
    SentenceTranslation,
    SpanTranslation,
    Translation,
)
from signdata.translation.input_files import (
    find_files,
    is_dataset,
    is_pose_file,
    read_sentences,
    video_beside,
)
from signdata.translation.inputs import Input, InputReader, require_same_rate, takes_rate
from signdata.translation.run import Run
from signdata.translation.spans import check_span, read_spans, seconds_of, span_name
from signdata.translation.templates import same_language
from signdata.translation.vocabulary import UNKNOWN_LANGUAGE, normalise

log = logging.getLogger(__name__)

_FILES_AT_ONCE = 64
_SENTENCES_AT_ONCE = 4096

_NO_SECONDS: Seconds = {}


class Translator:
    """A trained run, loaded and ready to translate.

    Args:
        run: The run, or its folder.
        beams: The width of the search. By default, the run's.
        length_penalty: By default, the one that did best on validation.
        language: What a run on several languages writes or reads. By default, each sample's own.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        feature_weights: The checkpoint file that made the run's features, if one did.
        ensemble: Further runs, such as other seeds, that choose each token together with `run`.
        then: A run that reads glosses. It turns those that `run` writes into the `text`.

    Examples:
        >>> (translation,) = Translator("signdata-demo/run").translate("signdata-demo/unseen.mp4")
        >>> translation.id
        'unseen.mp4'
    """

    @explaining_full_memory(LESS_MEMORY)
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
        then: Run | str | os.PathLike[str] | None = None,
    ) -> None:
        self.run = run = run if isinstance(run, Run) else Run(run)
        if run.target is None:
            raise UsageError(
                f"{run.path} is a sign2sem run, which predicts vectors and no text. Train "
                "sign2(sem+text) with start_from set to it."
            )
        self._target = run.target
        self.beams = run.config.search.beams if beams is None else beams
        self.length_penalty = (
            run.search.length_penalty if length_penalty is None else length_penalty
        )
        if not 1 <= self.beams <= 100 or not 0 <= self.length_penalty <= 100:
            raise UsageError("Beams must be from 1 to 100, and the length penalty from 0 to 100.")
        self.then: Translator | None = None
        if then is not None:
            self.then = Translator(then, language=language, device=device)
            check_successor(run, self.then.run)
            self.then._reader.check_known(run.record.glosses, str(run.path))
            language = None if run.config.source == "signs" else language
        self._language = language and self._known(language.lower())
        self._device = processes.choose_device(device)
        self._reader = InputReader(run, str(self._device), feature_weights)
        self.ensemble = [each if isinstance(each, Run) else Run(each) for each in ensemble]
        for partner in self.ensemble:
            check_partner(run, partner)
        self._decoding = Decoding([run, *self.ensemble], run.target, self._device)
        loaded = [run, *self.ensemble, *([self.then.run] if self.then else [])]
        self.weights_digest = " ".join(each.weights_digest() for each in loaded)
        for each in (run, *self.ensemble):
            if not each.record.finished:
                log.warning("%s is unfinished; these are its best weights so far.", each.path)
        if not run.record.finished:
            log.warning(
                "The search of %s is not tuned yet: a length penalty of %g and a fusion of %g.",
                *(run.path, self.length_penalty, run.search.fusion),
            )

    def translate(
        self,
        source: Corpus | str | os.PathLike[str],
        selection: Selection | None = None,
        fps: float | None = None,
        *,
        start: float | None = None,
        end: float | None = None,
    ) -> list[Translation]:
        """Translate a data set, a file, or every file of a folder.

        Among several inputs, one that cannot be read, or is far longer than any training sample,
        is named in a warning and left out.

        Args:
            source: A data set, a video, a folder of frames, a `.pose` file, or a folder of those.
                For a run that reads text or glosses, a text file with one sentence a line.
            selection: Narrows a data set.
            fps: The rate of folders of frames, and of `.pose` files that store none or round it.
                Unless it is for other files of the folder, one with another rate is refused.
            start: The second of one video or `.pose` file at which to begin.
            end: The second at which to stop.
        """
        if start is not None or end is not None:
            return [*self.translate_spans(source, [Span.of(start, end)], selection, fps)]
        if isinstance(source, Corpus) or is_dataset(path := Path(source)):
            if fps is not None:
                raise UsageError("A data set states its own frame rates. Leave --fps out.")
            whole = source if isinstance(source, Corpus) else store.open(Path(source))
            return self._translate_corpus(whole.select(selection))
        files = self._find_files(path, selection)
        if self.run.config.source != "signs" and _may_be_text(path):
            return [*self._translate_sentences(read_sentences(path), f"Line {{}} of {path}")]
        self._reader.check_files(files, fps)

        seconds: dict[str, float | None] = {}
        for_others = len(files) > 1 and any(takes_rate(file, fps) for file in files.values())

        def read(id: str) -> Values:
            opened = self._reader.open(files[id], fps, for_others)
            seconds[id] = seconds_of(opened)
            return self._reader.read(opened, Span(), id)

        return self._translate_each(self._in_one_language(files), read, "files", seconds=seconds)

    def translate_spans(
        self,
        source: Corpus | str | os.PathLike[str],
        spans: Iterable[tuple[float, float]] | str | os.PathLike[str],
        selection: Selection | None = None,
        fps: float | None = None,
        *,
        tier: str | None = None,
    ) -> list[SpanTranslation]:
        """Translate parts of one recording, each as a sentence of its own.

        Args:
            source: A video, a folder of frames or a `.pose` file.
            spans: Starts and ends in seconds, or an SRT, WebVTT or ELAN file that gives them. A
                span that is given twice is translated once.
            selection: Must be empty, since only a data set can be narrowed.
            fps: The rate of a folder of frames, or of a `.pose` file that stores none or rounds it.
            tier: The tier of the sentences, where an ELAN file has several.
        """
        if isinstance(source, Corpus) or is_dataset(path := Path(source)):
            raise UsageError(
                "A data set's samples have their spans already. --start, --end, --spans and -o "
                "are for one video or .pose file."
            )
        if len(files := self._find_files(path, selection)) > 1:
            raise UsageError(
                f"{path} holds {len(files):,} recordings ({some_of(list(files), 3)}), but --start, "
                "--end, --spans and -o are for one. Give that one."
            )
        ((name, file),) = files.items()
        if isinstance(spans, str | os.PathLike):
            video = video_beside(file) if is_pose_file(file) else None
            spans = read_spans(Path(spans), tier, video or file)
        named = {span_name(name, span): span for span in map(check_span, starmap(Span.of, spans))}
        self._reader.check_files(files, fps)
        whole = self._reader.open(file, fps)
        if not (seconds := seconds_of(whole)):
            raise UsageError(f"{file} states no length in seconds. Give its rate with --fps.")
        found = self._translate_each(
            self._in_one_language(named),
            lambda id: self._reader.read(whole, named[id], id),
            "spans",
            seconds={id: min(span.end, seconds) - span.start for id, span in named.items()},
        )
        return [
            SpanTranslation(
                **vars(each), start=named[each.id].start, end=min(named[each.id].end, seconds)
            )
            for each in found
        ]

    def translate_sentences(self, sentences: str | Sequence[str]) -> list[SentenceTranslation]:
        """Translate typed text or, with a `gloss2text` run, glosses that are parted by spaces.

        Args:
            sentences: One sentence, or several. Their ids count from 1.
        """
        if self.run.config.source == "signs":
            raise UsageError(f"{self.run.path} reads signing, not sentences. Give it a video.")
        listed = [sentences] if isinstance(sentences, str) else sentences
        numbered = {str(number): text for number, text in enumerate(listed, 1)}
        return self._translate_sentences(numbered, "Sentence {}")

    def translate_inputs(self, inputs: Sequence[Input], fps: float | None = None) -> list[str]:
        """Translate inputs that are in memory, and give the text of each, in their order.

        Args:
            inputs: `(frames, width)` arrays, `Keypoints`, lists of glosses or sentences,
                whichever the run reads.
            fps: The rate of the arrays. By default, the run's.
        """
        inputs = [inputs] if isinstance(inputs, str) else inputs
        languages = self._in_one_language(f"input {number}" for number in range(len(inputs)))
        if self.run.config.source == "vectors":
            found = self._rebuild(list(languages), [*map(str, inputs)], list(languages.values()))
        else:
            pairs = [*zip(languages.items(), inputs, strict=True)]
            for (id, _), each in pairs:
                if isinstance(each, Keypoints):
                    require_same_rate(id, each.fps, fps)
            values = [self._reader.values(each, fps, *own) for own, each in pairs]
            found = self._search(list(languages), list(languages.values()), Inputs.held(values))
        return [translation.text for translation in found]

    def language_for(self, own: str | None) -> str:
        """The language of the text that is written for a sample, or read from it.

        Args:
            own: The sample's language, if it has one.
        """
        languages = self.run.record.languages
        if not self.run.config.has_text_vocabulary:
            return self.then.language_for(own) if self.then else UNKNOWN_LANGUAGE
        if self._language:
            return self._language
        # Signing may be put into any language, but a text can only be read in its own.
        is_read = self.run.config.source == "text" and UNKNOWN_LANGUAGE not in (own, *languages)
        if len(languages) == 1 and not (own and is_read):
            return languages[0]
        return self._known(own)

    def _known(self, language: str | None) -> str:
        languages = self.run.record.languages
        same = [each for each in languages if language and same_language(each, language)]
        if language not in same and len(same) != 1:
            does = "reads" if self.run.config.source == "text" else "writes"
            other = f", not {language}" if language else ""
            # --language would only make the run take a foreign text for one of its own.
            foreign = language and not same and does == "reads"
            cure = "Give it text that it reads" if foreign else "Choose with --language"
            raise UsageError(f"{self.run.path} {does} {', '.join(languages)}{other}. {cure}.")
        return language if language in same else same[0]

    def _in_one_language(self, ids: Iterable[str]) -> dict[str, str]:
        return dict.fromkeys(ids, self.language_for(None))

    def _find_files(self, path: Path, selection: Selection | None) -> dict[str, Path]:
        if selection is not None and selection.criteria():
            raise UsageError(f"{path} is not a data set, so nothing can be selected from it.")
        return find_files(path, self.run.record.skeleton is not None)

    def _translate_sentences(
        self, sentences: Mapping[str, str], place: str
    ) -> list[SentenceTranslation]:
        """`place` names a sentence in messages, with `{}` for its id."""
        languages = self._in_one_language(sentences)

        def read(id: str) -> Values:
            return self._reader.values(
                sentences[id], None, place.replace("{}", id, 1), languages[id]
            )

        if self.run.config.source == "vectors":
            found = self._rebuild([*sentences], [*sentences.values()], [*languages.values()])
        else:
            found = self._translate_each(languages, read, "sentences", _SENTENCES_AT_ONCE)
        return [SentenceTranslation(**vars(each), source=sentences[each.id]) for each in found]

    def _translate_corpus(self, corpus: Corpus) -> list[Translation]:
        corpus.require_samples()
        corpus = self._reader.checked(corpus)
        missing, read, seconds = self._reader.missing(corpus)
        found = []
        if not missing.all():
            found += self._translate_stored(replace(corpus, rows=corpus.rows[~missing]))
        if missing.any():
            filmed = np.array([id in seconds for id in corpus.ids])
            lacking = replace(corpus, rows=corpus.rows[filmed])
            what = "features" if self.run.record.features else "keypoints"
            if lost := [*compress(corpus.ids, missing & ~filmed)]:
                log.warning(
                    "%s samples of %s (%s) have neither the run's %s nor a video to make them "
                    "from, and are left out.",
                    *(f"{len(lost):,}", corpus.path, some_of(lost, 3), what),
                )
            log.info(
                "%s samples of %s lack the run's %s, which are made from their video now and not "
                "kept. `signdata %s extract` stores them.",
                *(f"{len(lacking):,}", corpus.path, what, what),
            )
            own = (name and name.lower() for name in lacking.column("language").to_pylist())
            languages = dict(zip(lacking.ids, map(self.language_for, own), strict=True))
            found += self._translate_each(
                languages, read, "samples", needed=not found, seconds=seconds
            )
        return sorted(found, key=lambda each: corpus.folder.row_of[each.id])

    def _translate_stored(self, corpus: Corpus) -> list[Translation]:
        record, config = self.run.record, self.run.config
        split = SplitData.of([corpus], config, glosses=record.glosses, labelled=False)
        if not split.ids:
            raise SigndataError(f"No selected sample of {corpus.path} has a text to read.")
        if split.inputs is None and (count := split.counts["without_text"]):
            log.warning(
                "%s samples of %s have no text and are left out.", f"{count:,}", corpus.path
            )
        languages = [self.language_for(language) for language in split.languages]
        vocabulary = self.run.vocabulary if config.source == "text" else None
        if (inputs := split.network_inputs(vocabulary, languages)) is None:
            return self._rebuild(split.ids, split.texts, languages)
        if config.source != "signs":
            words = [*map(str.split, split.texts)] if split.inputs is None else split.glosses()
            self._reader.check_known([*chain(*words)], str(corpus.path), one_sentence=False)
        lengths = inputs.lengths if split.inputs is None else split.inputs.whole_lengths
        fit = lengths <= most_frames(self.run)
        if not fit.all():
            long = some_of([split.ids[number] for number in np.flatnonzero(~fit)])
            message = (
                f"{np.sum(~fit):,} samples of {corpus.path} ({long}) are far longer than anything "
                f"{self.run.path} trained on, and are left out. Convert the data with a start and "
                "an end for each sentence."
            )
            if not fit.any():
                raise SigndataError(message)
            log.warning("%s", message)
        seconds = {}
        if split.inputs is not None and split.inputs.fps and not split.inputs.counts.unknown_rate:
            seconds = dict(zip(split.ids, (lengths / split.inputs.fps).tolist(), strict=True))
        return self._search(split.ids, languages, inputs, np.flatnonzero(fit), seconds)

    def _translate_each(
        self,
        languages: Mapping[str, str],
        read: Callable[[str], Values],
        unit: str,
        at_once: int = _FILES_AT_ONCE,
        needed: bool = True,
        seconds: Seconds = _NO_SECONDS,
    ) -> list[Translation]:
        """`languages` go by id. Among several inputs, one that cannot be read is left out."""
        names, translations = list(languages), []
        with track(f"Reading {unit}", len(names), unit) as advance:
            for first in range(0, len(names), at_once):
                values = {}
                for id in names[first : first + at_once]:
                    try:
                        values[id] = read(id)
                    except SigndataError as error:
                        if needed and len(names) == 1:
                            raise
                        log.warning("%s is left out. %s", id, error)
                    advance(1)
                own = [languages[id] for id in values]
                held = Inputs.held([*values.values()])
                translations += self._search([*values], own, held, seconds=seconds)
        if needed and names and not translations:
            raise SigndataError(f"None of the {len(names):,} {unit} could be translated.")
        return translations

    def _rebuild(self, ids: list[str], texts: list[str], languages: list[str]) -> list[Translation]:
        """From the teacher's vectors."""
        texts = [normalise(text, self.run.config.text.lowercase) for text in texts]
        teacher = self.run.teacher(self._device)
        teacher.learn(texts, keep=False)
        rows = [self._target.empty(language) for language in languages]
        return self._decode(Examples.of(ids, rows, texts=texts, teacher=teacher))

    def _search(
        self,
        ids: list[str],
        languages: list[str],
        inputs: Inputs,
        usable: NDArray[np.int64] | None = None,
        seconds: Seconds = _NO_SECONDS,
    ) -> list[Translation]:
        empty = {language: self._target.empty(language) for language in set(languages)}
        examples = Examples.of(ids, [empty[language] for language in languages], inputs=inputs)
        found = self._decode(
            examples if usable is None else replace(examples, usable=usable), seconds
        )
        if self.then is None:
            return found
        return self.then._put_in_words(found, dict(zip(ids, languages, strict=True)))

    def _put_in_words(
        self, recognised: Sequence[Translation], languages: Mapping[str, str]
    ) -> list[Translation]:
        """Where there are no glosses, or none that this run can read, the text is empty."""
        glosses = {each.id: each.glosses for each in recognised if each.glosses}
        sentences = self._translate_each(
            {id: self.language_for(languages[id]) for id in glosses},
            lambda id: self._reader.values(glosses[id], None, id),
            "glosses",
            _SENTENCES_AT_ONCE,
            needed=False,
        )
        by_id = {each.id: each for each in sentences}
        pairs = ((each, by_id.get(each.id, Translation(each.id, "", 0))) for each in recognised)
        return [
            replace(own, text=new.text, log_probability=own.log_probability + new.log_probability)
            for own, new in pairs
        ]

    def _decode(self, examples: Examples, seconds: Seconds = _NO_SECONDS) -> list[Translation]:
        return self._decoding(examples, self.beams, self.length_penalty, seconds)


def _may_be_text(path: Path) -> bool:
    from signdata.video import is_video_name

    return path.is_file() and not is_video_name(path.name) and not is_pose_file(path)
