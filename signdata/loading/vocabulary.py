"""Numbers for glosses."""

from collections.abc import Iterable, Sequence
from itertools import chain


class GlossVocabulary:
    """Glosses in a fixed order. `GlossVocabulary(saved.glosses)` gives the same numbers again."""

    PAD = 0  # also the blank of CTC
    UNKNOWN = 1
    _RESERVED = ("<pad>", "<unk>")

    def __init__(self, glosses: Iterable[str]) -> None:
        self.glosses = list(dict.fromkeys(glosses))
        self._labels = [*self._RESERVED, *self.glosses]
        self._numbers = {gloss: n for n, gloss in enumerate(self.glosses, len(self._RESERVED))}

    @classmethod
    def build(cls, sequences: Iterable[Iterable[str]]) -> "GlossVocabulary":
        return cls(sorted(set(chain.from_iterable(sequences))))

    def __len__(self) -> int:
        return len(self._labels)

    def encode(self, glosses: Sequence[str]) -> list[int]:
        return [self._numbers.get(gloss, self.UNKNOWN) for gloss in glosses]

    def decode(self, numbers: Iterable[int]) -> list[str]:
        return [self._labels[number] for number in numbers if number != self.PAD]
