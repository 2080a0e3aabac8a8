"""What a model learns to give, put in the batch beside its input."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from signdata.errors import UsageError, some_of
from signdata.loading.inputs import GlossVocabulary
from signdata.loading.tier_tokens import (
    FIXED_TOKENS,
    STEP,
    tiers_to_tokens,
    tokens_to_tiers,
    word_tokens,
)
from signdata.schema import Annotation
from signdata.store import Corpus

Numbers = NDArray[np.int64]
Source = Corpus | Sequence[Corpus] | GlossVocabulary
"""The training samples, or the `vocabulary` that was saved from them."""

IGNORED = -100
"""What PyTorch's and Hugging Face's losses pass over."""
_STEP_MARK = "step="


class Target:
    """Subclass it for a target of your own. Arrays are padded with `pad`; all else is listed."""

    pad = IGNORED
    timed = False
    """Whether it must stay in step with the input's frames."""

    def present(self, corpus: Corpus) -> NDArray[np.bool_]:
        """Which samples have it. The others are left out, and counted."""
        return np.ones(len(corpus), np.bool_)

    def __call__(self, corpus: Corpus, position: int, times: NDArray[np.float64] | None) -> Any:
        """`times` are the middles of the input's frames, in seconds, for a `timed` target."""
        raise NotImplementedError


class Column(Target):
    """A column of the index, such as `id`, `text` or `signer`, as a list."""

    def __init__(self, name: str) -> None:
        self.name = name

    def present(self, corpus: Corpus) -> NDArray[np.bool_]:
        if self.name not in (names := corpus.folder.index.names):
            raise UsageError(f"There is no column {self.name!r}. Choose from {some_of(names, 40)}.")
        return super().present(corpus)

    def __call__(self, corpus: Corpus, position: int, times: NDArray[np.float64] | None) -> Any:
        return corpus.value(self.name, position)


class Texts(Target):
    """The text as numbers, from any tokeniser's function: `Texts(tokenizer.encode)`."""

    def __init__(self, encode: Callable[[str], Sequence[int]], pad: int = IGNORED) -> None:
        self.encode, self.pad = encode, pad

    def present(self, corpus: Corpus) -> NDArray[np.bool_]:
        return has_text(corpus)

    def __call__(self, corpus: Corpus, position: int, times: NDArray[np.float64] | None) -> Numbers:
        numbers = self.encode(corpus.value("text", position))
        with suppress(TypeError, ValueError):
            if (array := np.array(numbers, np.int64)).ndim == 1:
                return array
        raise UsageError(
            "Texts needs a function that gives a list of numbers, such as tokenizer.encode, but "
            f"this one gave {numbers!r:.80}."
        )


class Glosses(Target):
    """The glosses as numbers, for CTC: 0 is the blank and the padding, and 1 is unknown."""

    pad = GlossVocabulary.PAD

    def __init__(self, source: Source) -> None:
        self.vocabulary = (
            source if isinstance(source, GlossVocabulary) else GlossVocabulary.of(listed(source))
        )

    def present(self, corpus: Corpus) -> NDArray[np.bool_]:
        return np.array(pc.list_value_length(corpus.column("glosses")).fill_null(0)) > 0

    def __call__(self, corpus: Corpus, position: int, times: NDArray[np.float64] | None) -> Numbers:
        return np.array(self.vocabulary.encode(corpus.value("glosses", position)), np.int64)


class _OfTiers(Target):
    """With no names, of all tiers."""

    def __init__(self, names: str | Sequence[str] | None) -> None:
        self.tiers = [names] if isinstance(names, str) else names and list(names)

    def present(self, corpus: Corpus) -> NDArray[np.bool_]:
        present = np.zeros(len(corpus), np.bool_)
        for positions, _ in self._scan(corpus):
            present[positions] = True
        return present

    def _scan(self, corpus: Corpus) -> Iterator[tuple[Numbers, pa.Array]]:
        """The chosen tiers, each with its sample's position."""
        for first, piece in corpus.scan("tiers"):
            tiers = piece.flatten()
            positions = first + np.repeat(np.arange(len(piece)), piece.value_lengths().to_numpy())
            if self.tiers:
                chosen = pc.is_in(tiers.field("name"), pa.array(self.tiers))
                tiers, positions = tiers.filter(chosen), positions[np.array(chosen)]
            yield positions, tiers

    def _words(self, corpora: Iterable[Corpus]) -> tuple[list[str], list[str]]:
        """The names and the labels that occur."""
        names: set[str] = set()
        labels: set[str] = set()
        for corpus in corpora:
            for _, tiers in self._scan(corpus):
                names.update(tiers.field("name").unique().to_pylist())
                labels.update(
                    tiers.field("annotations").flatten().field("label").unique().to_pylist()
                )
        if lacking := [name for name in self.tiers or () if name not in names]:
            known = _OfTiers(None)._words(corpora)[0]
            raise UsageError(
                f"No sample has the tier {some_of(lacking)}. "
                f"They have: {some_of(known, 30) or 'no tiers'}."
            )
        return sorted(names), sorted(labels)

    def _tiers_of(self, corpus: Corpus, position: int) -> dict[str, list[Annotation]]:
        stored = corpus.folder.samples.values(corpus.rows.item(position), ["tiers"])["tiers"]
        return {
            tier["name"]: [Annotation(**each | {"details": {}}) for each in tier["annotations"]]
            for tier in stored
            if not self.tiers or tier["name"] in self.tiers
        }


class FrameLabels(_OfTiers):
    """The label under each frame: (frames,) for one tier's name, (frames, tiers) for a list.

    0 is no annotation and 1 an unknown label. Where two overlap on a tier, the later start wins.
    """

    timed = True

    def __init__(self, source: Source, tiers: str | Sequence[str]) -> None:
        if not tiers:
            raise UsageError("Name at least one tier to take the frames' labels from.")
        super().__init__(tiers)
        self._flat = isinstance(tiers, str)
        if not isinstance(source, GlossVocabulary):
            source = GlossVocabulary(self._words(listed(source))[1])
        self.vocabulary = source

    def __call__(self, corpus: Corpus, position: int, times: NDArray[np.float64] | None) -> Numbers:
        assert times is not None and self.tiers
        tiers = self._tiers_of(corpus, position)
        labels = np.zeros((len(times), len(self.tiers)), np.int64)
        for column, name in zip(labels.T, self.tiers, strict=True):
            for each in sorted(tiers.get(name, ()), key=lambda each: each.start):
                first, last = times.searchsorted([each.start, each.end])
                column[first:last] = self.vocabulary.encode([each.label])
        return labels[:, 0] if self._flat else labels


class TierTokens(_OfTiers):
    """The tiers as one sequence of numbers, with times in steps of `step` seconds.

    The step is 0.04 by default, and is kept in the vocabulary.
    """

    def __init__(
        self, source: Source, tiers: Sequence[str] | None = None, step: float | None = None
    ) -> None:
        super().__init__(tiers)
        asked = STEP if step is None else step
        if not isinstance(source, GlossVocabulary):
            words = word_tokens(*self._words(listed(source)))
            source = GlossVocabulary([*FIXED_TOKENS, *words, f"{_STEP_MARK}{asked}"])
        kept = (each for each in source.glosses if each.startswith(_STEP_MARK))
        self.step = next((float(each.removeprefix(_STEP_MARK)) for each in kept), asked)
        if step not in (None, self.step):
            raise UsageError(f"This vocabulary counts in steps of {self.step} s, not of {step}.")
        self.vocabulary = source

    def __call__(self, corpus: Corpus, position: int, times: NDArray[np.float64] | None) -> Numbers:
        return np.array(self.encode(self._tiers_of(corpus, position)), np.int64)

    def encode(self, tiers: dict[str, list[Annotation]]) -> list[int]:
        # A tier that training never saw has no token, and its times would go to its neighbour.
        known = {
            name: annotations
            for name, annotations in tiers.items()
            if word_tokens([name], [])[0] in self.vocabulary
        }
        return self.vocabulary.encode(tiers_to_tokens(known, self.step))

    def decode(self, numbers: Iterable[int]) -> dict[str, list[Annotation]]:
        """The inverse, for a row of a batch or a model's output. Padding is passed over."""
        tokens = self.vocabulary.decode(int(number) for number in numbers if number != self.pad)
        return tokens_to_tiers(tokens, self.step)


def listed(corpora: Corpus | Sequence[Corpus]) -> list[Corpus]:
    return [corpora] if isinstance(corpora, Corpus) else list(corpora)


def has_text(corpus: Corpus) -> NDArray[np.bool_]:
    lengths: NDArray[np.int32] = pc.binary_length(corpus.column("text")).fill_null(0).to_numpy()
    return lengths > 0
