"""One split of one or more data sets, as a run's settings see it."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain, compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from signdata.errors import SigndataError, some_of
from signdata.loading import Glosses, GlossVocabulary, SignDataset, TierTokens
from signdata.loading.batches import BatchIndices
from signdata.loading.targets import has_text
from signdata.store import Corpus
from signdata.translation.config import Config, Input
from signdata.translation.data.examples import Examples, Inputs, Values
from signdata.translation.data.text_stream import Line
from signdata.translation.targets import Target, TextTarget
from signdata.translation.teacher import Teacher
from signdata.translation.vocabulary import UNKNOWN_LANGUAGE, Vocabulary, normalise

log = logging.getLogger(__name__)

NOBODY_SEEN = "nobody_seen"


@dataclass(frozen=True, eq=False)
class SplitData:
    """The samples that a run can use, and the counts of those that it cannot."""

    config: Config
    corpora: Sequence[Corpus]
    """Narrowed to the samples in use."""
    inputs: SignDataset | None
    """None where the input is the text, or its vector."""
    counts: Mapping[str, int]
    training: bool

    @classmethod
    def of(
        cls,
        corpora: Sequence[Corpus],
        config: Config,
        *,
        glosses: Sequence[str] | None = None,
        text_only: bool = False,
        training: bool = False,
        labelled: bool = True,
        all_seen: bool = False,
    ) -> Self:
        """The samples that have the input and, if `labelled`, the target.

        An input that shows nobody counts as none. `all_seen` spares looking for those.
        """
        counts = {}
        if labelled and config.target in ("glosses", "tiers"):
            corpora, counts["without_target"] = narrowed(corpora, _with_target(corpora, config))
        settings = config.input
        if settings.name is None or text_only:
            corpora, counts["without_text"] = narrowed(corpora, list(map(has_text, corpora)))
            return cls(config, corpora, None, {"used": sum(map(len, corpora)), **counts}, training)
        if config.source == "signs" and not all_seen:
            corpora, count = narrowed(corpora, _with_signer(corpora, settings))
            counts |= {NOBODY_SEEN: count} if count else {}
        inputs = SignDataset(
            corpora,
            settings.name,
            fps=settings.fps,
            max_frames=settings.max_frames,
            pipeline=settings.keypoints,
            augment=settings.augmentation if training and settings.name == "keypoints" else None,
            vocabulary=None if glosses is None else GlossVocabulary(glosses),
            require_text=labelled and config.target in ("text", None),
            seed=config.seed,
        )
        own = asdict(inputs.counts)
        # With one input and no targets, the loader leaves out none for these reasons.
        del own["without_target"], own["misaligned"]
        return cls(config, inputs.used(), inputs, own | counts, training)

    def _column(self, name: str) -> list[Any]:
        return list(chain.from_iterable(each.column(name).to_pylist() for each in self.corpora))

    @cached_property
    def ids(self) -> list[str]:
        return self._column("id")

    @cached_property
    def texts(self) -> list[str]:
        return [normalise(text or "", self.config.text.lowercase) for text in self._column("text")]

    @cached_property
    def languages(self) -> list[str]:
        return [(name or UNKNOWN_LANGUAGE).lower() for name in self._column("language")]

    def glosses(self) -> list[list[str]]:
        return [sequence or [] for sequence in self._column("glosses")]

    def examples(
        self,
        target: Target | None,
        *,
        vocabulary: Vocabulary | None = None,
        teacher: Teacher | None = None,
        spliced: Sequence[Line] = (),
    ) -> Examples:
        """For training and validation. `vocabulary` spells the text where that is the input.

        `spliced` sentences have no input but their vectors.
        """
        ids, texts = self.ids, self.texts
        targets = target.encode(self) if target else [np.zeros(2, np.int32)] * len(ids)
        if spliced:
            assert isinstance(target, TextTarget)
            ids, texts = ([*own, *(text for _, text in spliced)] for own in (ids, texts))
            targets += [target.sentence(text, language) for language, text in spliced]
        glosses = None
        if self.inputs is not None and self.config.supervision == "gloss":
            glosses = [self.inputs.vocabulary.encode(row) for row in self.glosses()]
        return Examples.of(
            ids,
            targets,
            texts=texts,
            inputs=self.network_inputs(vocabulary, self.languages),
            glosses=glosses,
            teacher=teacher,
            max_tokens=self.config.text.max_tokens if self.training else None,
        )

    def network_inputs(
        self, vocabulary: Vocabulary | None, languages: Sequence[str]
    ) -> Inputs | None:
        """None where the network reads the teacher's vectors. Texts are read in `languages`."""
        if self.inputs is not None:
            return Inputs(self.load, self.inputs.lengths)
        if self.config.source != "text":
            return None
        assert vocabulary is not None
        pairs = zip(self.texts, languages, strict=True)
        return Inputs.held([text_input(vocabulary, *pair) for pair in pairs])

    def load(self, indices: Sequence[int], epoch: int) -> list[Values]:
        assert self.inputs is not None
        return [item.values for item in self.inputs.__getitems__(BatchIndices(indices, epoch))]


def text_input(vocabulary: Vocabulary, text: str, language: str) -> NDArray[np.int64]:
    """The language's token and the sentence's. Unknown ones have the number of unknown glosses."""
    tokens = np.array(vocabulary.target(text, language)[:-1], np.int64)
    # That number is the end token's, which an input does not need.
    return np.where(tokens == vocabulary.unknown, GlossVocabulary.UNKNOWN, tokens)


def _with_signer(corpora: Sequence[Corpus], settings: Input) -> list[NDArray[np.bool_]]:
    """A network makes up a sentence for an empty picture, and must not be taught to."""
    blanks = [_show_nobody(corpus, settings) for corpus in corpora]
    findings = [
        f"Nobody is seen in {blank.sum():,} samples of {corpus.path} "
        f"({some_of([*compress(corpus.ids, blank)])}): every value of their input is missing."
        for corpus, blank in zip(corpora, blanks, strict=True)
        if blank.any()
    ]
    if findings and all(map(np.all, blanks)):
        raise SigndataError(f"{' '.join(findings)} Make their {settings.name} again.")
    for finding in findings:
        log.warning("%s They are left out.", finding)
    return [~blank for blank in blanks]


def _show_nobody(corpus: Corpus, settings: Input) -> NDArray[np.bool_]:
    """The middle frame clears nearly every sample, so few are read whole."""
    blank, pipeline = np.zeros(len(corpus), np.bool_), settings.keypoints
    if settings.name == "keypoints":
        track = corpus.track()
        if not track.frame_counts.any():
            return blank
        size, places = track.skeleton.size, pipeline.places(track.skeleton)
        for row in np.flatnonzero(track.frame_counts).tolist():
            frames = track.stored(row)
            # A point that was not found has a NaN, a 0 or a low confidence among its values.
            points = frames[len(frames) // 2].reshape(size, -1)[places]
            if not (abs(points) > pipeline.min_confidence).all(axis=1).any():
                keypoints = track[row]
                blank[row] = keypoints is None or np.isnan(pipeline(keypoints)).all()
    elif settings.name in corpus.feature_names:
        from signdata.features import Featurizer

        features = corpus.features(settings.name)
        # An image model's are never missing, and a look at each would read them all from the disk.
        if Featurizer.can_repeat(features.info):
            return blank
        for row in np.flatnonzero(features.frame_counts).tolist():
            frames = features[row]
            blank[row] = np.isnan(frames[len(frames) // 2, 0]) and np.isnan(frames).all()
    return blank


def _with_target(corpora: Sequence[Corpus], config: Config) -> list[NDArray[np.bool_]]:
    unnumbered = GlossVocabulary(())
    tiers = config.target == "tiers"
    target = TierTokens(unnumbered, config.tiers.names) if tiers else Glosses(unnumbered)
    present = list(map(target.present, corpora))
    if not any(map(np.any, present)):
        where = ", ".join(f"{each.path} ({each.selection.describe()})" for each in corpora)
        raise SigndataError(
            f"No sample of {where} has {config.target}, which {config.system} learns to write. "
            "`signdata info` shows what it holds."
        )
    return present


def narrowed(
    corpora: Sequence[Corpus], kept: Sequence[NDArray[np.bool_]]
) -> tuple[list[Corpus], int]:
    """And how many samples that leaves out."""
    parts = [replace(each, rows=each.rows[own]) for each, own in zip(corpora, kept, strict=True)]
    return parts, sum(map(len, corpora)) - sum(map(len, parts))
