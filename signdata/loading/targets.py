"""What a model learns to give, put in the batch beside its input."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from os import PathLike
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
_HELD_OUT = ({"validation"}, {"test"}, {"validation", "test"})


class Target:
    """Something that a batch holds for each sample, beside the input. Subclass it for your own.

    NumPy arrays are padded into one tensor. Any other values come as a list.

    Attributes:
        pad: What fills the rows of shorter arrays. The default, -100, is what PyTorch's and Hugging
            Face's losses pass over.
        timed: Whether the target has a value for each frame of the input.

    Examples:
        >>> class WordCount(Target):
        ...     def __call__(self, corpus, position, times):
        ...         return len(corpus.value("text", position).split())
    """

    pad = IGNORED
    timed = False

    def present(self, corpus: Corpus) -> NDArray[np.bool_]:
        """For each sample of `corpus`, whether it has this target. The others are left out."""
        return np.ones(len(corpus), np.bool_)

    def __call__(self, corpus: Corpus, position: int, times: NDArray[np.float64] | None) -> Any:
        """The target of one sample.

        Args:
            corpus: The corpus that holds the sample.
            position: The sample's place in it.
            times: For a `timed` target, the middle of each input frame in seconds.
        """
        raise NotImplementedError


class Column(Target):
    """A column of the index as a target. The batch holds its values as a list.

    Args:
        name: The column, such as `id`, `text`, `glosses` or `signer`.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    def present(self, corpus: Corpus) -> NDArray[np.bool_]:
        if self.name not in (names := corpus.folder.index.names):
            raise UsageError(f"There is no column {self.name!r}. Choose from {some_of(names, 40)}.")
        return super().present(corpus)

    def __call__(self, corpus: Corpus, position: int, times: NDArray[np.float64] | None) -> Any:
        return corpus.value(self.name, position)


class Texts(Target):
    """The text as a target, in the numbers of any tokeniser.

    Args:
        encode: A function from a text to a list of numbers, such as `tokenizer.encode`.
        pad: What fills the rows of shorter texts.
    """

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
    """The glosses as a target for CTC. 0 is the blank and the padding, and 1 is an unknown gloss.

    Args:
        source: The training samples, or a `GlossVocabulary` that was saved from them.

    Attributes:
        vocabulary: Turns glosses into numbers and back.

    Examples:
        >>> import signdata
        >>> train = signdata.open("signdata-demo/phoenix2014t", split="train")
        >>> Glosses(train).vocabulary.encode(["BERG", "FROST", "NEVER-SEEN"])
        [2, 3, 1]
    """

    pad = GlossVocabulary.PAD

    def __init__(self, source: Source) -> None:
        if not isinstance(source, GlossVocabulary):
            source = GlossVocabulary.of(_training(source))
        self.vocabulary = source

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
    """The annotation at the middle of each input frame, as a target for segmentation or spotting.

    0 is no annotation and 1 an unknown label. Where two overlap on a tier, the later start wins.

    Args:
        source: The training samples, or a `GlossVocabulary` that was saved from them.
        tiers: One tier's name, which gives (frames,), or a list, which gives (frames, tiers).

    Attributes:
        vocabulary: Turns labels into numbers and back.
    """

    timed = True

    def __init__(self, source: Source, tiers: str | Sequence[str]) -> None:
        if not tiers:
            raise UsageError("Name at least one tier to take the frames' labels from.")
        super().__init__(tiers)
        self._flat = isinstance(tiers, str)
        if not isinstance(source, GlossVocabulary):
            source = GlossVocabulary(self._words(_training(source))[1])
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
    """The tiers with their times as one sequence of numbers, as a target for a sequence model.

    `tiers_to_tokens` describes the sequence.

    Args:
        source: The training samples, or a `GlossVocabulary` that was saved from them.
        tiers: The tiers to include; by default all.
        step: The unit of time in seconds; by default 0.04, or that of the saved vocabulary.

    Attributes:
        vocabulary: Turns tokens into numbers and back, and keeps the step.
    """

    def __init__(
        self, source: Source, tiers: Sequence[str] | None = None, step: float | None = None
    ) -> None:
        super().__init__(tiers)
        asked = STEP if step is None else step
        if not isinstance(source, GlossVocabulary):
            words = word_tokens(*self._words(_training(source)))
            source = GlossVocabulary([*FIXED_TOKENS, *words, f"{_STEP_MARK}{asked}"])
        kept = (each for each in source.glosses if each.startswith(_STEP_MARK))
        self.step = next((float(each.removeprefix(_STEP_MARK)) for each in kept), asked)
        if step not in (None, self.step):
            raise UsageError(f"This vocabulary counts in steps of {self.step} s, not of {step}.")
        self.vocabulary = source

    def __call__(self, corpus: Corpus, position: int, times: NDArray[np.float64] | None) -> Numbers:
        return np.array(self.encode(self._tiers_of(corpus, position)), np.int64)

    def encode(self, tiers: dict[str, list[Annotation]]) -> list[int]:
        """The numbers of a sample's `tiers`."""
        # A tier that training never saw has no token, and its times would go to its neighbour.
        known = {
            name: annotations
            for name, annotations in tiers.items()
            if word_tokens([name], [])[0] in self.vocabulary
        }
        return self.vocabulary.encode(tiers_to_tokens(known, self.step))

    def decode(self, numbers: Iterable[int]) -> dict[str, list[Annotation]]:
        """The tiers in `numbers`, a row of a batch or a model's output. Padding is passed over."""
        tokens = self.vocabulary.decode(int(number) for number in numbers if number != self.pad)
        return tokens_to_tiers(tokens, self.step)


def listed(corpora: Corpus | Sequence[Corpus]) -> list[Corpus]:
    found = [corpora] if isinstance(corpora, Corpus | str | PathLike) else list(corpora)
    for each in found:
        if isinstance(each, str | PathLike):
            raise UsageError(
                f"Choose the samples first, as in signdata.open({str(each)!r}, split='train'). "
                "The whole folder would include those that are held out."
            )
    return found


def held_out(corpora: Sequence[Corpus]) -> bool:
    """Whether these are validation or test samples, and nothing else."""
    return {split for corpus in corpora for split in corpus.splits} in _HELD_OUT


def _training(source: Corpus | Sequence[Corpus]) -> list[Corpus]:
    if held_out(corpora := listed(source)):
        raise UsageError(
            "Validation and test samples must number their labels as training did. Make this "
            "target from the training samples or their saved GlossVocabulary, and give the same "
            "one to every split."
        )
    return corpora


def needs_text(targets: Iterable[Target]) -> bool:
    """A sample without text serves where glosses or tiers are all there is to learn."""
    learnt = [each for each in targets if not isinstance(each, Column) or each.name == "text"]
    return not learnt or not all(isinstance(each, Glosses | _OfTiers) for each in learnt)


def has_text(corpus: Corpus) -> NDArray[np.bool_]:
    texts = pc.utf8_trim_whitespace(corpus.column("text"))
    lengths: NDArray[np.int32] = pc.binary_length(texts).fill_null(0).to_numpy()
    return lengths > 0
