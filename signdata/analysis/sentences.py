"""When two sentences count as the same, and when as nearly the same."""

import unicodedata
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

WORDS_PER_DIFFERENCE = 5
_LONGEST_WITH_TWO = 64  # the pairs of words to drop grow as the square of the length
_HASHES_AT_ONCE = 2_000_000


def sentence_keys(texts: Iterable[str | None]) -> pa.Array:
    """The words without case or punctuation, one space apart; null where there are none."""
    composed = [text and unicodedata.normalize("NFC", text) for text in texts]
    lowered = pc.utf8_lower(pa.array(composed, pa.large_string()))
    # Matching a lone space, only to put it back, would double the time.
    spaced = pc.replace_substring_regex(lowered, r"\p{P}+", " ")
    words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(spaced))
    keys = pc.binary_join(words, pa.scalar(" ", pa.large_string()))
    return pc.if_else(pc.equal(keys, ""), None, keys)


def unspaced(keys: pa.Array) -> pa.Array:
    """Equal for the same sentence. Korean, above all, is spaced differently by each writer."""
    return pc.replace_substring(keys, " ", "")


def nearly_among(keys: pa.Array, known: pa.Array) -> NDArray[np.bool_]:
    """Which sentences equal a known one once each has dropped at most two words, and one in five.

    Every way to drop words is hashed, so no pair is missed and none is ever compared: templated
    text, where most sentences resemble each other, takes no longer than any other.
    """
    words = pc.split_pattern(pa.concat_arrays([keys, known.drop_null().unique()]), " ")
    lengths = pc.list_value_length(words).fill_null(0).to_numpy()
    starts = np.cumsum(lengths) - lengths
    numbered = words.flatten().dictionary_encode()
    rng = np.random.default_rng(0)
    word_hashes = rng.integers(2**64, size=len(numbered.dictionary), dtype=np.uint64)
    hashes = word_hashes[numbered.indices.to_numpy()]
    weights = rng.integers(2**64, size=lengths.max(initial=0), dtype=np.uint64) | np.uint64(1)

    order = np.argsort(lengths, kind="stable")
    sizes, firsts = np.unique(lengths[order], return_index=True)
    of_length = dict(zip(sizes.tolist(), np.split(order, firsts[1:]), strict=False))

    def remainders(kept: int, of_known: bool) -> Iterator[tuple[NDArray[np.intp], Hashes]]:
        for dropped in range(3):
            length = kept + dropped
            if length in of_length and dropped <= _droppable(length):
                rows = of_length[length][(of_length[length] >= len(keys)) == of_known]
                step = max(1, _HASHES_AT_ONCE // length ** max(dropped, 1))
                for some in (rows[first : first + step] for first in range(0, len(rows), step)):
                    sentences = hashes[starts[some, None] + np.arange(length)]
                    yield some, _without_words(sentences, dropped, weights)

    near = np.zeros(len(keys), dtype=bool)
    for kept in {length - dropped for length in of_length for dropped in range(3)} - {-2, -1, 0}:
        if not (asked := list(remainders(kept, of_known=False))):
            continue
        owners = np.concatenate([np.repeat(rows, table.shape[1]) for rows, table in asked])
        wanted, which = np.unique(
            np.concatenate([t.ravel() for _, t in asked]), return_inverse=True
        )
        found = np.zeros(len(wanted), dtype=bool)
        for _, table in remainders(kept, of_known=True):
            offered = np.sort(table, axis=None)  # searching in order stays in the cache
            places = np.searchsorted(wanted, offered).clip(max=len(wanted) - 1)
            found[places[wanted[places] == offered]] = True
        near[owners[found[which]]] = True
    return near


def _droppable(length: int) -> int:
    return min(length // WORDS_PER_DIFFERENCE, 2 if length <= _LONGEST_WITH_TWO else 1)


def _without_words(sentences: Hashes, dropped: int, weights: Hashes) -> Hashes:
    """For each sentence, a hash of what remains after each way to drop that many words."""
    length = sentences.shape[1]
    # running[s][:, i] sums the first i words, weighted as if each stood s places earlier.
    running = [
        np.pad(np.cumsum(sentences * np.roll(weights[:length], shift), axis=1), ((0, 0), (1, 0)))
        for shift in range(dropped + 1)
    ]
    whole: Hashes = running[-1][:, -1:]
    cuts = [running[s][:, :-1] - running[s + 1][:, 1:] for s in range(dropped)]
    if dropped < 2:
        return whole + cuts[0] if cuts else whole
    first, second = np.triu_indices(length, 1)
    return (whole + cuts[0])[:, first] + cuts[1][:, second]  # type: ignore[no-any-return]
