"""Batched beam search over a decoder's key/value cache."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor


class Cache(Protocol):
    def step(self, tokens: Tensor) -> Tensor:
        """Append `(sentences, beams)` tokens, and give the logits of the next ones."""

    def keep(self, parents: Tensor, sentences: Tensor | None) -> None:
        """Continue from these beams (flat indices), and with these sentences if some ended."""


class Hypothesis(NamedTuple):
    tokens: list[int]
    log_probability: float
    ended: bool  # False if it was cut off at the longest length allowed


def best(hypotheses: Sequence[Hypothesis], length_penalty: float) -> Hypothesis:
    def score(hypothesis: Hypothesis) -> float:
        length = len(hypothesis.tokens) + 1
        return float(hypothesis.log_probability / ((5 + length) / 6) ** length_penalty)

    return max([each for each in hypotheses if each.ended] or hypotheses, key=score)


def beam_search(
    cache: Cache, starts: Tensor, *, end: int, banned: Sequence[int], beams: int, longest: int
) -> list[list[Hypothesis]]:
    """Each sentence's finished hypotheses; none for one whose scores are not numbers.

    A sentence is done once `beams` hypotheses have ended and no live one is more probable than
    the best of them. The length penalty plays no part, so one search serves every penalty.
    """
    device = starts.device
    found: list[list[Hypothesis]] = [[] for _ in starts]
    active = list(range(len(starts)))
    tokens = starts[:, None, None]  # (sentences, beams, length)
    scores = torch.zeros(len(starts), 1, device=device)
    forbidden = torch.tensor(banned, dtype=torch.long, device=device)

    for length in range(longest):
        following = cache.step(tokens[:, :, -1]).float().log_softmax(-1)
        following.index_fill_(-1, forbidden, -torch.inf)
        endings = scores + following[..., end]
        following[..., end] = -torch.inf
        size = following.shape[-1]
        candidates = following.add_(scores[..., None]).flatten(1)
        scores, chosen = candidates.topk(min(beams, candidates.shape[1]))

        # An ending counts if it is among the step's best `beams` candidates of either kind.
        bar = torch.cat([scores, endings], dim=1).topk(scores.shape[1]).values[:, -1:]
        ended = (endings >= bar) & endings.isfinite() & (length > 0)
        _collect(found, active, ended, tokens, endings, ended=True)

        parents = (
            chosen // size + tokens.shape[1] * torch.arange(len(active), device=device)[:, None]
        )
        tokens = torch.cat([tokens.flatten(0, 1)[parents], (chosen % size)[..., None]], dim=-1)
        going = [
            row
            for row, (sentence, leader) in enumerate(
                zip(active, scores[:, 0].tolist(), strict=True)
            )
            if _goes_on(found[sentence], leader, beams)
        ]
        if not going:
            return found
        rows = None
        if len(going) < len(active):
            rows = torch.tensor(going, device=device)
            active = [active[row] for row in going]
            tokens, scores, parents = tokens[rows], scores[rows], parents[rows]
        cache.keep(parents.flatten(), rows)

    _collect(found, active, scores.isfinite(), tokens, scores, ended=False)
    return found


def _goes_on(found: list[Hypothesis], leader: float, beams: int) -> bool:
    to_beat = max(each.log_probability for each in found) if len(found) >= beams else -torch.inf
    return leader > to_beat


def _collect(
    found: list[list[Hypothesis]],
    active: list[int],
    which: Tensor,
    tokens: Tensor,
    scores: Tensor,
    ended: bool,
) -> None:
    rows, beams = which.nonzero(as_tuple=True)
    if len(rows):
        picked = (rows.tolist(), tokens[rows, beams, 1:].tolist(), scores[rows, beams].tolist())
        for row, sequence, score in zip(*picked, strict=True):
            found[active[row]].append(Hypothesis(sequence, score, ended))
