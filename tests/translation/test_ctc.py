"""CTC's search and alignment against sums over every path, and the gloss bigrams."""

import itertools
from collections import defaultdict

import numpy as np
import pytest
import torch

from signdata.translation.ctc import CtcCache, align
from signdata.translation.network.bigrams import Bigrams, count_pairs
from signdata.translation.network.layout import Packed
from signdata.translation.search import beam_search

LENGTHS = torch.tensor([5, 2, 4, 1])


def paths_by_output(frames, blank):
    found = defaultdict(list)
    for path in itertools.product(range(frames.shape[1]), repeat=len(frames)):
        output = tuple(token for token, _ in itertools.groupby(path) if token != blank)
        found[output].append((frames[range(len(path)), path].sum(), path))
    return found


@pytest.mark.parametrize(("blank", "end"), [(0, 3), (1, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_search_gives_each_output_the_sum_over_its_paths(seed, blank, end):
    logits = 2 * torch.randn(4, 6, 3, generator=torch.Generator().manual_seed(seed))
    cache = CtcCache(Packed.of(logits, LENGTHS), blank, end)
    starts = torch.zeros(4, dtype=torch.long)
    found = beam_search(cache, starts, end=end, banned=[], beams=30, longest=6, may_be_empty=True)
    for own, length, hypotheses in zip(logits, LENGTHS, found, strict=True):
        paths = paths_by_output(own[:length].log_softmax(-1).numpy(), blank)
        sums = {key: np.logaddexp.reduce([score for score, _ in paths[key]]) for key in paths}
        searched = {tuple(each.tokens): each.log_probability for each in hypotheses if each.ended}
        possible = {key: score for key, score in searched.items() if score > -60}
        assert max(possible, key=possible.get) == max(sums, key=sums.get)
        assert possible == pytest.approx({key: sums[key] for key in possible}, abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_alignment_is_the_most_probable_path(seed):
    frames = np.log(np.random.default_rng(seed).dirichlet(np.ones(3), 6))
    for output, paths in paths_by_output(frames, 0).items():
        path = np.zeros(6, int)
        for token, (first, stop) in zip(output, align(frames, output, 0), strict=True):
            path[first:stop] = token
        assert tuple(path) == max(paths)[1]


def test_bigrams_are_a_distribution_that_favours_no_length():
    rows = [np.array(row) for row in ([0, 2, 3, 5], [0, 2, 3, 5], [0, 2, 4, 5], [0, 3, 3, 5])]
    pairs = count_pairs(rows)
    bigrams = Bigrams(6, len(pairs))
    bigrams.pairs.copy_(pairs)
    scores = bigrams.start().step(torch.arange(6)[None])[0]
    totals = scores.logsumexp(-1)
    torch.testing.assert_close(totals, totals[0].expand(6))
    assert scores[2, 3] > scores[2, 4] > scores[2, 2] > -10
    assert sum(scores[row[:-1], row[1:]].sum() for row in rows) == pytest.approx(0, abs=1e-4)
