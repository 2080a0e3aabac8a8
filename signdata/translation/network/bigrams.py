"""Which gloss follows which: a language model that guides the search of `sign2gloss`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

_DISCOUNT = 0.75


def count_pairs(rows: Sequence[NDArray[np.int32]]) -> Tensor:
    """For each pair of neighbours in `rows`: the first, the second, and how often they occur."""
    every = np.concatenate([np.column_stack([row[:-1], row[1:]]) for row in rows])
    return torch.from_numpy(np.column_stack(np.unique(every, axis=0, return_counts=True)))


class Bigrams(nn.Module):
    """The counts, which are kept with the weights."""

    pairs: Tensor

    def __init__(self, tokens: int, pairs: int) -> None:
        super().__init__()
        self._tokens = tokens
        self.register_buffer("pairs", torch.zeros(pairs, 3, dtype=torch.long))

    def start(self) -> BigramCache:
        return BigramCache(self.pairs, self._tokens)


class BigramCache:
    """Kneser-Ney log-probabilities, raised by their mean in training so as to favour no length."""

    def __init__(self, pairs: Tensor, tokens: int) -> None:
        first, second, counts = pairs.T.contiguous()
        rarely = torch.bincount(second, minlength=tokens) + _DISCOUNT
        rarely /= rarely.sum()
        totals = torch.zeros_like(rarely).index_add_(0, first, counts.float())
        kinds = torch.bincount(first, minlength=tokens)
        spare = torch.where(totals > 0, _DISCOUNT * kinds / totals, 1)
        seen = ((counts - _DISCOUNT) / totals[first] + spare[first] * rarely[second]).log()
        usual = (counts * seen).sum() / counts.sum()
        self._first, self._second, self._seen = first, second, seen - usual
        self._spare, self._rarely = spare.log(), rarely.log() - usual

    def step(self, tokens: Tensor) -> Tensor:
        distinct, places = tokens.unique(return_inverse=True)
        scores = self._spare[distinct, None] + self._rarely
        rows = torch.full_like(self._spare, -1, dtype=torch.long)
        rows[distinct] = torch.arange(len(distinct), device=tokens.device)
        known = (rows[self._first] >= 0).nonzero()[:, 0]
        scores[rows[self._first[known]], self._second[known]] = self._seen[known]
        return nn.functional.embedding(places, scores)

    def keep(self, parents: Tensor, sentences: Tensor | None) -> None:
        """Only the last token counts, so there is no state."""
