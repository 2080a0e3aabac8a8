"""Lines that belong to other rows, in whatever order and in whatever part of the file.

A bad system's line may resemble any reference by luck, so no single line proves anything. Evidence
is the logarithm of a likelihood ratio, summed over lines. In output that is merely bad, it reaches
a level `x` in about one file of `exp(x)`.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from signdata.metrics.files import Sentence
from signdata.metrics.resemblance import NEARLY, Search, row_fit, spread, word_set

References = Sequence[Sequence[Sentence]]

_PROOF = 10.0
_ROWS_READ = 1000  # Of a longer file, the others are read only if these give cause.
_ROWS_SEARCHED = 500
_WORST_ROWS = 200
_STRETCH = 15
_FEWEST_LINES, _FEW_LINES = 4, 30
_FAR_BETTER = 1.5  # So many times as alike as a row's own two sides.


def misplaced(lines: Sequence[Sentence], references: References) -> str | None:
    """What shows that lines are beside the wrong references, to follow "The lines of FILE"."""
    if len(lines) <= _FEWEST_LINES or not (rows := _doubtful_rows(lines, references)):
        return None
    search = Search(lines, references, rows)
    asked = spread(len(lines), len(lines) * _ROWS_SEARCHED // len(rows))
    if finding := _moved_block(search, asked):
        return finding
    doubted = [line for line in asked if line in search.number_of]
    if (finding := _shuffled(search, doubted)) and len(rows) < len(lines):
        # The lines may as often resemble rows that fit well, and so were not searched.
        return _shuffled(Search(lines, references, [*range(len(lines))]), doubted)
    return finding


def _doubtful_rows(lines: Sequence[Sentence], references: References) -> list[int]:
    """The worst rows, and stretches that fit only as well as lines taken at random do.

    A misplaced line leaves its reference with a wrong line too, so both are among these.
    """
    count, some = len(lines), spread(len(lines), _ROWS_READ)
    drawn = pairwise(np.random.default_rng(0).choice(some, 200).tolist())
    chance = sorted(row_fit(lines[one], references[other]) for one, other in drawn if one != other)
    for read in dict.fromkeys([some, range(count)]):
        fits = np.array([row_fit(lines[row], references[row]) for row in read])
        poor = fits <= chance[len(chance) * 9 // 10]
        doubtful = _around(_around(poor, _STRETCH) >= 0.8 * _STRETCH, _STRETCH) > 0
        if good := count > _WORST_ROWS and np.mean(fits > 0.6) > 1 / 3:
            # In good output, a few lines together or scattered ones stand out too.
            cause = _around(poor, 5).max() == 5 or np.mean(fits <= chance[len(chance) // 2]) > 0.025
        else:
            cause = len(read) == count and poor.sum() >= _FEWEST_LINES
        if not cause and not doubtful.any():
            return []
    doubtful[fits.argsort(kind="stable")[:_WORST_ROWS]] = True
    return list(np.flatnonzero(doubtful | (poor & good)).tolist())


def _around(marked: NDArray[np.bool_], rows: int) -> NDArray[np.float64]:
    """For each row, how many are marked among so many around it."""
    return np.convolve(marked, np.ones(min(rows, len(marked))), "same")


def _best_run(gains: NDArray[np.float64]) -> tuple[float, int, int]:
    """The highest sum of neighbouring gains, and where the first and the last of them are."""
    sums = np.append(0, gains.cumsum())
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    first = stop - int(sums[stop::-1].argmin())
    return sums[stop] - sums[first], first, stop - 1


def _rows_claimed(search: Search, line: int) -> list[int]:
    """Those whose reference it fits best, and far better than its own, unless many tie."""
    found = search.nearest(number := search.number_of[line])
    # Where sentences follow a template, one wrong word is enough to make another row's.
    mostly_right = search.dice(number, number + search.count) > 0.6
    far_better = found.rows_likeness > _FAR_BETTER * found.own
    return found.rows if far_better and not mostly_right and len(found.rows) < 4 else []


def _moved_block(search: Search, asked: range) -> str | None:
    """Neighbouring lines whose nearest references are neighbours too, forwards or backwards."""
    at_home = np.array(list(map(search.at_home, asked)))
    blocks: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)
    for place in np.flatnonzero(~at_home).tolist():
        rows = _rows_claimed(search, line := asked[place])
        for row in (row for row in rows if not search.at_home(row)):
            # Nearby rows share a topic, so a line meets one of them by luck more often.
            luck = len(rows) / min(max(2 * abs(row - line), 8), search.count)
            blocks[1, row - line][place] = blocks[-1, row + line][place] = luck
    for (way, offset), hits in sorted(blocks.items(), key=lambda block: -len(block[1])):
        # The share of its lines that a system gets right enough to find their rows.
        for share in (0.3, 0.6, 0.85) if len(hits) > _FEWEST_LINES else ():
            gains = np.log(np.where(at_home, (1 - share) / 8, 1 - share))
            gains[[*hits]] = np.log(1 - share + share / np.array([*hits.values()]))
            evidence, first, last = _best_run(gains)
            # The first line only proposes the block, and any line could have.
            if evidence - gains[first] - math.log(len(asked)) > _PROOF:
                start, end = (way * asked[place] + offset + 1 for place in (first, last))
                return (
                    f"from {asked[first] + 1:,} to {asked[last] + 1:,} are in another order: they "
                    f"fit the rows from {start:,} to {end:,} far better than their own"
                )
    return None


class _Pair(NamedTuple):
    """Two sentences by their numbers, of which the second is the first's nearest."""

    lead: float
    """Over the next nearest."""
    matched: bool
    """Whether they are a line and a reference, and have only each other."""
    first: int
    second: int


def _pairs(search: Search, lines: Sequence[int]) -> Iterator[_Pair]:
    """Of these rows, and only if the two are far more alike than their own rows' sides."""
    count = search.count
    for one in (search.number_of[line] + side for line in lines for side in (0, count)):
        ours = search.nearest(one)
        if (other := ours.other) is None or other < one or ours.likeness <= _FAR_BETTER * ours.own:
            continue
        theirs, likeness, crossed = search.nearest(other), ours.likeness, one < count <= other
        # A system that recites sentences gives some of them twice, and a shuffle does not.
        if crossed and theirs.more_lines and likeness > NEARLY * theirs.likeness:
            yield _Pair(round(likeness - ours.next_reference, 6), False, one, other)
        elif theirs.other == one and likeness > _FAR_BETTER * theirs.own:
            lead = round(likeness - (ours.runner_up + theirs.runner_up) / 2, 6)
            recited = other < count and search.dice(one, other) > 0.5
            yield from [_Pair(lead, crossed, one, other)] * (1 + recited)


def _shuffled(search: Search, lines: Sequence[int]) -> str | None:
    """Lines that pair off with other rows' references, one to one."""
    count, sentences = search.count, search.words
    if 2 * sum(len(each) > 1 for each in sentences[count:]) < count:
        return None  # A system may well take two labels for each other.
    astray = [sentences[search.number_of[line]] for line in lines if not search.at_home(line)]
    # A system may also take two words for each other, in sentences that are otherwise the same.
    wrong = [line for line in lines if not search.one_word_off(line)]
    pairs = sorted(_pairs(search, wrong), reverse=True)
    # The very words of a reference prove nothing if the system repeats itself as often.
    exact = [p for p in pairs if p.matched and sentences[p.first] == sentences[p.second]]
    copies, written = Counter(sentences), Counter(sentences[:count])
    repeats = round(sum(1 - 1 / written[each] for each in astray))
    ignored = {*exact[: 2 * repeats], *(p for p in exact if copies[sentences[p.first]] > 2)}
    pairs = [pair for pair in pairs if pair not in ignored]
    if len(matched := [pair for pair in pairs if pair.matched]) < _FEWEST_LINES:
        return None
    if max(_cross_matching(pairs, count), _exchange(search, matched, len(astray))) <= _PROOF:
        return None
    line, row = search.rows[matched[0].first] + 1, search.rows[matched[0].second - count] + 1
    return f"are in another order: line {line:,} fits row {row:,}, and others fit other rows too"


def _cross_matching(pairs: Sequence[_Pair], count: int) -> float:
    """The evidence that most pairs are matched, among the clearest or in one stretch of those.

    If output has nothing to do with the references, a pair is at least as often two lines or two
    references, whatever the system likes to write. That is the idea of the cross-match test.
    """
    evidence, matched = 0.0, np.array([pair.matched for pair in pairs])
    by_row = sorted(range(len(pairs) // 2), key=lambda number: pairs[number].first % count)
    for share in (0.75, 0.95):
        gains = np.log(2 * np.where(matched, share, 1 - share))
        in_stretch = _best_run(gains[by_row])[0] - math.log(len(pairs))
        evidence = max(evidence, gains.cumsum().max(), in_stretch)
    return evidence


def _exchange(search: Search, matched: Sequence[_Pair], astray: int) -> float:
    """The evidence that the few lines astray are just the references that no other line has."""
    close = sum(
        search.dice(first, second) > 0.5 and not search.at_home(search.rows[second - search.count])
        for *_, first, second in matched
    )
    if not _FEW_LINES > astray >= close >= max(_FEWEST_LINES, 0.75 * astray):
        return 0.0
    ways = math.comb(astray, close) * math.perm(astray, close)
    return close * math.log(search.file_rows) - math.log(ways)


def is_permutation(lines: Sequence[Sentence], references: References) -> bool:
    """Whether the lines are the very references, however few, but in other places.

    A system that picks among few labels, or recites sentences, does not hit each just once.
    """
    own, theirs = [str(each).lower() for each in lines], [str(r[0]).lower() for r in references]
    anywhere = (Counter(own) & Counter(theirs)).total()
    if anywhere < 0.95 * len(own) or sum(map(str.__eq__, own, theirs)) >= 0.9 * anywhere:
        return False
    varied = len(theirs) > 2 and 2 * len({*theirs}) > len(theirs)
    return varied and 2 * sum(len(word_set(each)) > 1 for each in theirs) >= len(theirs)
