"""Finding the samples that hold a piece of text.

A corpus has few distinct words beside its running ones, so only those are searched.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from signdata.text import canonical

Mask = NDArray[np.bool_]

# Keyboards and word processors put these in place of the plain marks.
_PLAIN_MARKS = str.maketrans(
    dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb\u300c\u300d\uff02", '"')
    | dict.fromkeys("\u2018\u2019\u201a\u02bc\u00b4", "'")
)
_PHRASE = re.compile(r'"([^"]+)"|([^\s"]+)')


def phrases_of(query: str) -> tuple[str, ...]:
    """Its words and quoted phrases, in the form that is compared."""
    found = (" ".join((quoted or bare).split()) for quoted, bare in _PHRASE.findall(_fold(query)))
    return tuple(filter(None, found))


def marked(text: str, phrases: Sequence[str], whole: bool = False) -> list[str]:
    """The text in pieces, of which every second is one of the phrases."""
    if not phrases:
        return [text]
    text = canonical(text)
    folded = _fold(text)
    places: Sequence[int] = range(len(text))
    if len(folded) != len(text):  # As where "ß" has become "ss".
        places = [at for at, letter in enumerate(text) for _ in _fold(letter)]
    pattern = "|".join(map(re.escape, sorted(phrases, key=len, reverse=True)))
    cuts = [0]
    for hit in re.finditer(rf"(?<!\S)(?:{pattern})(?!\S)" if whole else pattern, folded):
        cuts += [max(places[hit.start()], cuts[-1]), places[hit.end() - 1] + 1]
    return [text[start:end] for start, end in pairwise([*cuts, len(text)])]


class WordIndex:
    """Over a list of words for each sample. Case, composition and shapes of quotes do not count."""

    def __init__(self, words: pa.Array) -> None:
        encoded = words.flatten().dictionary_encode()
        self._vocabulary = _folded(encoded.dictionary)
        self._codes = encoded.indices.to_numpy()
        lengths = words.value_lengths().fill_null(0).to_numpy()
        self._owners = np.repeat(np.arange(len(words), dtype=np.int32), lengths)
        self._offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)

    def holding(self, phrase: str, whole: bool = False) -> Mask:
        """Which samples hold a phrase of `phrases_of`: anywhere or, if `whole`, as whole words."""
        pieces = phrase.split()
        if len(pieces) == 1:
            return self._with_word(pieces[0], whole)
        found = np.ones(len(self._offsets) - 1, np.bool_)
        for piece in set(pieces):
            found &= self._with_word(piece, whole=False)
        candidates = pa.ListArray.from_arrays(self._offsets, self._codes).filter(found)
        spelled = pa.ListArray.from_arrays(
            candidates.offsets, self._vocabulary.take(candidates.values)
        )
        pattern = re.escape(" ".join(pieces))
        found[found] = _matches(
            pc.binary_join(spelled, " "), f"(^| ){pattern}( |$)" if whole else pattern
        )
        return found

    def _with_word(self, word: str, whole: bool) -> Mask:
        fitting = _matches(self._vocabulary, f"^{re.escape(word)}$" if whole else re.escape(word))
        found = np.zeros(len(self._offsets) - 1, np.bool_)
        if fitting.any():
            found[self._owners.compress(fitting.take(self._codes))] = True
        return found


def _fold(text: str) -> str:
    # Arrow has no case folding, and its utf8_normalize decomposes, so that 비 would be in 빙.
    return unicodedata.normalize("NFC", text).casefold().translate(_PLAIN_MARKS)


def _folded(texts: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return pc.ascii_lower(texts)
    return pa.array(map(_fold, texts.to_pylist()), texts.type)


def _matches(texts: pa.Array, pattern: str) -> Mask:
    # Arrow finds a literal two to four times faster as a pattern than as a substring.
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False))
