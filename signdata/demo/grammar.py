"""Forecasts of the form time, place, (strength), weather: 360 sentences in three languages."""

import itertools
import random
from collections.abc import Mapping
from dataclasses import dataclass

from signdata.demo.lexicon import PLACES, STRENGTHS, TIMES, WEATHERS, Language, Word

_PATTERNS: dict[Language, str] = {
    "ko": "{time} {place} {weather} 소식이 있습니다.",
    "de": "{time} kommt {place} {weather}",
    "en": "{time} brings {weather} {place}.",
}
_LARGEST_HELD_OUT_SHARE = 0.15


@dataclass(frozen=True)
class Sentence:
    words: tuple[Word, ...]  # in signing order

    def text(self, language: Language) -> str:
        time, place, *weather = (word.phrases[language] for word in self.words)
        return _PATTERNS[language].format(time=time, place=place, weather=" ".join(weather))

    def glosses(self, language: Language) -> list[str]:
        return [word.glosses[language] for word in self.words]


def sentences(counts: Mapping[str, int], seed: int = 0) -> dict[str, list[Sentence]]:
    """Deal sentences to splits. No two splits share one; a split that runs out repeats its own."""
    deck = [
        Sentence(tuple(word for word in words if word))
        for words in itertools.product(TIMES, PLACES, (None, *STRENGTHS), WEATHERS)
    ]
    random.Random(seed).shuffle(deck)
    held_out = int(len(deck) * _LARGEST_HELD_OUT_SHARE)
    pools = {
        "test": deck[:held_out],
        "validation": deck[held_out : 2 * held_out],
        "train": deck[2 * held_out :],
    }
    return {
        split: list(itertools.islice(itertools.cycle(pools[split]), count))
        for split, count in counts.items()
    }
