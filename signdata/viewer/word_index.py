"""Finding the samples that hold a piece of text.

A corpus has few distinct words beside its running ones, so only those are searched.
"""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Mask = NDArray[np.bool_]


class WordIndex:
    """Over a list of words for each sample. Letter case and Unicode composition do not count."""

    def __init__(self, words: pa.Array) -> None:
        encoded = words.flatten().dictionary_encode()
        self._vocabulary = _folded(encoded.dictionary)
        self._codes = encoded.indices.to_numpy()
        lengths = words.value_lengths().fill_null(0).to_numpy()
        self._owners = np.repeat(np.arange(len(words), dtype=np.int32), lengths)
        self._offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)

    def holding(self, phrase: str, whole: bool = False) -> Mask:
        """Which samples hold the phrase: anywhere or, if `whole`, as whole words."""
        pieces = _folded(pa.array([phrase]))[0].as_py().split()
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


def _folded(texts: pa.Array) -> pa.Array:
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        # Arrow 21's utf8_normalize decomposes even when asked for NFC, so 비 would be in 빙.
        texts = pa.array([unicodedata.normalize("NFC", text) for text in texts.to_pylist()])
    return pc.utf8_lower(texts)


def _matches(texts: pa.Array, pattern: str) -> Mask:
    # Arrow finds a literal two to four times faster as a pattern than as a substring.
    return np.asarray(pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False))
