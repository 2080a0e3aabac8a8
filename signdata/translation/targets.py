"""What a run learns to write: text, glosses or tiers, each as a row of tokens and back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from signdata.analysis.evaluation.signing import glosses_on
from signdata.loading import GlossVocabulary, TierTokens
from signdata.loading.tier_tokens import turns_time_back
from signdata.schema import Annotation
from signdata.translation.config import Config
from signdata.translation.vocabulary import Vocabulary

if TYPE_CHECKING:
    from signdata.translation.data.split import SplitData

Tokens = NDArray[np.int32]
Tiers = dict[str, list[Annotation]]


@dataclass(frozen=True)
class Output:
    """What a run wrote for one input. For glosses and tiers, `text` is the glosses in a line."""

    text: str
    glosses: list[str] | None = None
    tiers: Tiers | None = None


class Target(Protocol):
    size: int
    end: int
    banned: list[int]  # what search must never write
    given: int  # how many tokens open a row; search is given them

    def encode(self, split: SplitData) -> list[Tokens]:
        """For each sample, the opening tokens and then the labels."""

    def empty(self, language: str) -> Tokens:
        """The row of a sample whose target is not known."""

    def decode(self, tokens: Sequence[int]) -> Output: ...


class TextTarget:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.size, self.end = vocabulary.size, vocabulary.end
        self.banned, self.given = vocabulary.banned, vocabulary.given

    def encode(self, split: SplitData) -> list[Tokens]:
        return list(map(self.sentence, split.texts, split.languages))

    def sentence(self, text: str, language: str) -> Tokens:
        return np.array(self.vocabulary.target(text, language), np.int32)

    def empty(self, language: str) -> Tokens:
        return self.sentence("", language)

    def decode(self, tokens: Sequence[int]) -> Output:
        return Output(self.vocabulary.decode(tokens))


class _Symbols:
    """Whole symbols as tokens. A row opens with the padding's number, and ends with a new one."""

    given = 1

    def __init__(self, symbols: GlossVocabulary) -> None:
        self.symbols = symbols
        self.end, self.size = len(symbols), len(symbols) + 1
        self.banned = [symbols.PAD, symbols.UNKNOWN]

    def row(self, numbers: Sequence[int] | NDArray[np.int64]) -> Tokens:
        return np.array([self.symbols.PAD, *numbers, self.end], np.int32)

    def empty(self, language: str) -> Tokens:
        return self.row([])


class GlossTarget(_Symbols):
    def encode(self, split: SplitData) -> list[Tokens]:
        return [self.row(self.symbols.encode(glosses)) for glosses in split.glosses()]

    def decode(self, tokens: Sequence[int]) -> Output:
        glosses = self.symbols.decode(tokens)
        return Output(" ".join(glosses), glosses)


class TierTarget(_Symbols):
    """`gloss_tiers` are those of `names` whose labels are the glosses."""

    def __init__(
        self, symbols: GlossVocabulary, names: Sequence[str], gloss_tiers: Sequence[str]
    ) -> None:
        super().__init__(symbols)
        self._tokens, self._gloss_tiers = TierTokens(symbols, names), gloss_tiers
        self.banned += symbols.encode(list(filter(turns_time_back, symbols.glosses)))

    def encode(self, split: SplitData) -> list[Tokens]:
        return [
            self.row(self._tokens(corpus, position, None))
            for corpus in split.corpora
            for position in range(len(corpus))
        ]

    def decode(self, tokens: Sequence[int]) -> Output:
        step = self._tokens.step
        written = {name: _lasting(own, step) for name, own in self._tokens.decode(tokens).items()}
        tiers = {name: kept for name, each in written.items() if (kept := _one_at_a_time(each))}
        glosses = glosses_on(self._gloss_tiers, tiers)
        # Where no tier is known to hold the glosses, a line of them would always be empty.
        line = glosses if self._gloss_tiers else glosses_on([*tiers], tiers)
        return Output(" ".join(line), glosses, tiers)


def make_target(
    config: Config,
    vocabulary: Vocabulary | None,
    glosses: Sequence[str],
    tier_tokens: Sequence[str],
    gloss_tiers: Sequence[str],
) -> Target | None:
    if config.target == "glosses":
        return GlossTarget(GlossVocabulary(glosses))
    if config.target == "tiers":
        return TierTarget(GlossVocabulary(tier_tokens), config.tiers.names or (), gloss_tiers)
    return TextTarget(vocabulary) if vocabulary else None


def _lasting(annotations: Sequence[Annotation], step: float) -> list[Annotation]:
    """A label of no length gets the shortest. With neither, an annotation says nothing."""
    return [
        each
        if each.end > each.start
        else each.model_copy(update={"end": round(each.end + step, 9)})
        for each in annotations
        if each.label or each.end > each.start
    ]


def _one_at_a_time(annotations: Sequence[Annotation]) -> list[Annotation]:
    """A network may begin an annotation before the last on its tier is over, which then ends."""
    kept: list[Annotation] = []
    for each in annotations:
        if kept and each.start == kept[-1].start:
            continue
        if kept and each.start < kept[-1].end:
            kept[-1] = kept[-1].model_copy(update={"end": each.start})
        kept.append(each)
    return kept
