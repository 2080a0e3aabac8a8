"""One split of one or more data sets, as a run's settings see it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property

import pyarrow as pa

from signdata.loading import GlossVocabulary, SignDataset
from signdata.loading.batches import BatchIndices
from signdata.store import Corpus
from signdata.translation.config import Config
from signdata.translation.data.examples import Examples, Values
from signdata.translation.data.text_stream import Line
from signdata.translation.teacher import Teacher
from signdata.translation.vocabulary import UNKNOWN_LANGUAGE, Vocabulary, normalise

_COLUMNS = ["id", "text", "language", "glosses"]


class SplitData:
    """The samples that have the configured input; without one, all those that have a text."""

    def __init__(
        self,
        corpora: Sequence[Corpus],
        config: Config,
        *,
        glosses: Sequence[str] | None = None,
        text_only: bool = False,
        training: bool = False,
        require_text: bool = True,
    ) -> None:
        self._config, self._training = config, training
        settings = config.input
        self.inputs: SignDataset | None = None
        if settings.name is None or text_only:
            whole = pa.concat_tables(corpus.index.select(_COLUMNS) for corpus in corpora)
            used = [bool(text and text.strip()) for text in whole["text"].to_pylist()]
            self._index = whole.filter(pa.array(used, pa.bool_()))
            self.counts = {"used": sum(used), "without_text": len(used) - sum(used)}
        else:
            self.inputs = SignDataset(
                corpora,
                settings.name,
                fps=settings.fps,
                max_frames=settings.max_frames,
                pipeline=settings.keypoints,
                augment=settings.augmentation
                if training and settings.name == "keypoints"
                else None,
                vocabulary=None if glosses is None else GlossVocabulary(glosses),
                require_text=require_text,
                seed=config.seed,
            )
            self._index = self.inputs.index
            self.counts = asdict(self.inputs.counts)
            # With one input and no targets, the loader leaves out none for these reasons.
            del self.counts["without_target"], self.counts["misaligned"]

    @cached_property
    def ids(self) -> list[str]:
        return list(self._index["id"].to_pylist())

    @cached_property
    def texts(self) -> list[str]:
        lowercase = self._config.text.lowercase
        return [normalise(text or "", lowercase) for text in self._index["text"].to_pylist()]

    @cached_property
    def languages(self) -> list[str]:
        return [(name or UNKNOWN_LANGUAGE).lower() for name in self._index["language"].to_pylist()]

    def glosses(self) -> list[list[str]]:
        return [sequence or [] for sequence in self._index["glosses"].to_pylist()]

    def examples(
        self, vocabulary: Vocabulary | None, teacher: Teacher | None, extra: Sequence[Line] = ()
    ) -> Examples:
        """With their targets, for training and validation. `extra` sentences have no input."""
        texts = self.texts + [text for _, text in extra]
        languages = self.languages + [language for language, _ in extra]
        glosses = None
        if self.inputs is not None and self._config.supervision == "gloss":
            glosses = [self.inputs.vocabulary.encode(row) for row in self.glosses()]
        return Examples.of(
            self.ids + texts[len(self.ids) :],
            texts,
            languages,
            vocabulary,
            load=None if self.inputs is None else self.load,
            lengths=None if self.inputs is None else self.inputs.lengths,
            glosses=glosses,
            teacher=teacher,
            max_tokens=self._config.text.max_tokens if self._training else None,
        )

    def load(self, indices: Sequence[int], epoch: int) -> list[Values]:
        assert self.inputs is not None
        return [item.values for item in self.inputs.__getitems__(BatchIndices(indices, epoch))]
