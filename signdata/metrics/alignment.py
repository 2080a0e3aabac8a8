"""Longest common subsequence and edit distance of word sequences.

Both keep a column of the usual table in the bits of one integer (Hyyrö 2004; Myers 1999).
"""

from collections.abc import Sequence


def common_subsequence_length(first: Sequence[str], second: Sequence[str]) -> int:
    places = _places(first)
    unmatched = everything = (1 << len(first)) - 1
    for word in second:
        if word in places:
            matched = unmatched & places[word]
            unmatched = (unmatched + matched) | (unmatched - matched)
    return len(first) - (unmatched & everything).bit_count()


def edit_distance(first: Sequence[str], second: Sequence[str]) -> int:
    places = _places(first)
    everything = (1 << len(first)) - 1
    rises, falls = everything, 0  # where the column goes up, and down, by one
    for word in second:
        equal = places.get(word, 0) | falls
        free_diagonal = (((equal & rises) + rises) ^ rises) | equal
        rises_across = ((falls | ~(free_diagonal | rises)) << 1) | 1
        falls_across = (rises & free_diagonal) << 1
        rises = (falls_across | ~(free_diagonal | rises_across)) & everything
        falls = rises_across & free_diagonal & everything
    return len(second) + rises.bit_count() - falls.bit_count()


def _places(words: Sequence[str]) -> dict[str, int]:
    places: dict[str, int] = {}
    for position, word in enumerate(words):
        places[word] = places.get(word, 0) | 1 << position
    return places
