"""Searching with a CTC layer's output, and finding where in the input each token lies."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from signdata.translation.network.layout import Packed

# The logarithm of "impossible". It is finite, since the recurrences below subtract such values.
_NEVER = -1e4
_TINY = 1e-30


def frames_needed(tokens: Sequence[int] | NDArray[np.int32]) -> int:
    """CTC needs a frame for each token, and one more between equal neighbours."""
    return len(tokens) + sum(int(a == b) for a, b in pairwise(tokens))


class CtcCache:
    """CTC as a decoder: the probability of each next token, summed over all its alignments.

    These are the prefix scores of Watanabe et al. (2017). For each beam and each number of frames,
    the state holds the log-probability that those frames spell the beam's tokens, with the last
    frame on a token and on a blank.
    """

    def __init__(self, logits: Packed, blank: int, end: int) -> None:
        self._blank, self._end, self._real = blank, end, logits.layout.mask
        chances = logits.padded().float().softmax(-1) * self._real[..., None]
        self._chances = functional.pad(chances, (0, max(0, end + 1 - chances.shape[-1])))
        self._state: Tensor | None = None  # (2, sentences * beams, frames + 1)
        self._last: Tensor | None = None

    def step(self, tokens: Tensor) -> Tensor:
        """The first call's tokens only open the sentence."""
        chances = self._chances.mT.gather(1, tokens[..., None].expand(-1, -1, self._real.shape[1]))
        on_token, on_blank = self._extended(tokens, chances)
        self._state, self._last = torch.stack([on_token, on_blank]).flatten(1, 2), tokens.flatten()

        spelt = torch.logaddexp(on_token, on_blank)
        scale = spelt.amax(-1, keepdim=True)
        following = (spelt[..., :-1] - scale).exp().float() @ self._chances
        # The last token can only come again after a blank.
        again = ((on_blank[..., :-1] - scale).exp() * chances).sum(-1, keepdim=True)
        following.scatter_(-1, tokens[..., None], again.float())
        following = following.clamp_(min=_TINY).log_()
        following[..., self._blank] = _NEVER
        following[..., self._end] = (spelt[..., -1] - scale[..., 0]).float()
        return following.log_softmax(-1)

    def _extended(self, tokens: Tensor, chances: Tensor) -> tuple[Tensor, Tensor]:
        real = self._real[:, None]
        # Padding is a certain blank.
        blanks = self._chances[:, None, :, self._blank].clamp(min=_TINY).double().log() * real
        if self._state is None or self._last is None:
            on_blank = functional.pad(blanks.cumsum(-1), (1, 0))
            return torch.full_like(on_blank, _NEVER), on_blank
        on_token, on_blank = self._state.unflatten(1, tokens.shape)
        repeats = (tokens == self._last.view_as(tokens))[..., None]
        ready = torch.where(repeats, on_blank, torch.logaddexp(on_token, on_blank))
        on_token = _staying(ready, chances.clamp(min=_TINY).double().log().where(real, _NEVER))
        return on_token, _staying(on_token, blanks)

    def keep(self, parents: Tensor, sentences: Tensor | None) -> None:
        assert self._state is not None
        assert self._last is not None
        self._state, self._last = self._state[:, parents], self._last[parents]
        if sentences is not None:
            self._chances, self._real = self._chances[sentences], self._real[sentences]


def _staying(entering: Tensor, emitted: Tensor) -> Tensor:
    """Solves x[t + 1] = (x[t] + entering[t]) * emitted[t] for all t at once, in logarithms."""
    totals = emitted.cumsum(-1)
    found = totals + (entering[..., :-1] - totals + emitted).logcumsumexp(-1)
    return functional.pad(found, (1, 0), value=_NEVER)


def align(
    log_probabilities: NDArray[np.float32], tokens: Sequence[int], blank: int
) -> NDArray[np.int64]:
    """Each token's first frame, and the frame after its last, on the most probable path."""
    states = np.full(2 * len(tokens) + 1, blank)
    states[1::2] = tokens
    skipping = np.zeros(len(states))
    skipping[2:][states[2:] == states[:-2]] = -np.inf
    # A frame before the first, and two states before the first, to step from.
    scores = np.full((len(log_probabilities) + 1, len(states) + 2), -np.inf)
    scores[0, 2] = 0
    stay, step, skip = scores[:, 2:], scores[:, 1:-1], scores[:, :-2]
    for n, emitted in enumerate(log_probabilities[:, states].astype(np.float64)):
        stay[n + 1] = np.maximum(np.maximum(stay[n], step[n]), skip[n] + skipping) + emitted
    moves = np.stack([stay, step, skip + skipping]).argmax(0)
    path = [len(states) - 1 - int(scores[-1, -2] > scores[-1, -1])]
    for n in range(len(log_probabilities) - 1, 0, -1):
        path.append(path[-1] - moves.item(n, path[-1]))
    own = np.arange(1, len(states), 2)
    return np.searchsorted(path[::-1], own[:, None] + (0, 1))
