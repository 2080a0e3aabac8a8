"""Batched beam search over a decoder's key/value cache, for one network or an ensemble."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from signdata.loading import GlossVocabulary
from signdata.translation.ctc import CtcCache

if TYPE_CHECKING:
    from signdata.translation.network.model import Encoded, Network
    from signdata.translation.targets import Target

# A second opinion has no veto: CTC rules out any text that has more tokens than there are frames.
_LEAST_OPINION = -15.0


class Cache(Protocol):
    def step(self, tokens: Tensor) -> Tensor:
        """Append `(sentences, beams)` tokens, and give the logits of the next ones."""

    def keep(self, parents: Tensor, sentences: Tensor | None) -> None:
        """Continue from these beams (flat indices), and with these sentences if some ended."""


class MeanCache:
    """Several decoders that choose each token by the mean of their probabilities."""

    def __init__(self, caches: Sequence[Cache], logits: bool = True) -> None:
        """Unless they give `logits`, their scores are taken as they are."""
        self._caches, self._logits = caches, logits

    def step(self, tokens: Tensor) -> Tensor:
        each = [cache.step(tokens).float() for cache in self._caches]
        each = [own.log_softmax(-1) for own in each] if self._logits else each
        return torch.stack(each).logsumexp(0) - math.log(len(each))

    def keep(self, parents: Tensor, sentences: Tensor | None) -> None:
        for cache in self._caches:
            cache.keep(parents, sentences)


class FusedCache:
    """The weighted mean of a model's log-probabilities and a second opinion's.

    Search takes it as it is. Normalising it would forgive a beam on which the two disagree.
    """

    def __init__(self, leading: Cache, second: Cache, weight: float) -> None:
        self._leading, self._second, self._share = leading, second, weight / (1 + weight)

    def step(self, tokens: Tensor) -> Tensor:
        second = self._second.step(tokens).clamp(min=_LEAST_OPINION)
        return _log_probabilities(self._leading, tokens).lerp_(second, self._share)

    def keep(self, parents: Tensor, sentences: Tensor | None) -> None:
        self._leading.keep(parents, sentences)
        self._second.keep(parents, sentences)


def _log_probabilities(cache: Cache, tokens: Tensor) -> Tensor:
    scores = cache.step(tokens)
    return scores if isinstance(cache, CtcCache | FusedCache) else scores.float().log_softmax(-1)


class Hypothesis(NamedTuple):
    tokens: list[int]
    log_probability: float
    ended: bool  # False if it was cut off at the longest length allowed
    reverse_score: float = 0.0  # the weighted log-probability of the input, given these tokens


def search(
    encoded: Mapping[Network, Encoded],
    target: Target,
    rows: Tensor,
    beams: int,
    longest: int,
    fusion: float = 0.0,
) -> list[list[Hypothesis]]:
    """From what each network made of a batch. Only the opening tokens of `rows` are read.

    A decoder's second opinion is the text's CTC layer. In `sign2gloss` CTC comes first, and the
    second opinion is that of the gloss bigrams. `fusion` is its weight.
    """
    leading: list[Cache] = []
    second: list[Cache] = []
    for network, own in encoded.items():
        if network.decoder is not None and own.memory is not None:
            leading.append(network.decoder.start(own.memory))
        elif own.gloss_logits is not None:
            leading.append(CtcCache(own.gloss_logits, GlossVocabulary.PAD, target.end))
        if fusion and own.text_logits is not None:
            second.append(CtcCache(own.text_logits, target.end, target.end))
        elif fusion and network.bigrams is not None:
            second.append(network.bigrams.start())
    cache = leading[0] if len(leading) == 1 else MeanCache(leading)
    if second:
        opinion = second[0] if len(second) == 1 else MeanCache(second, logits=False)
        cache = FusedCache(cache, opinion, fusion)
    *opening, starts = rows[:, : target.given].unbind(1)
    for tokens in opening:
        cache.step(tokens[:, None])
    return beam_search(
        cache,
        starts,
        end=target.end,
        banned=target.banned,
        beams=beams,
        longest=longest,
        may_be_empty=isinstance(leading[0], CtcCache),
    )


def beam_search(
    cache: Cache,
    starts: Tensor,
    *,
    end: int,
    banned: Sequence[int],
    beams: int,
    longest: int,
    may_be_empty: bool = False,
) -> list[list[Hypothesis]]:
    """Each sentence's finished hypotheses; none for one whose scores are not numbers.

    A sentence is done once `beams` hypotheses have ended and no live one is more probable than
    the best of them. The length penalty plays no part, so one search serves every penalty.
    """
    device = starts.device
    found: list[list[Hypothesis]] = [[] for _ in starts]
    active = np.arange(len(starts))
    written = np.empty((len(starts), 1, 0), np.int64)  # (sentences, beams, length), on the host
    newest, scores = starts[:, None], torch.zeros(len(starts), 1, device=device)

    for length in range(longest):
        following = _log_probabilities(cache, newest)
        if not length:  # BART's tokeniser has a token more than its output layer.
            known = [token for token in banned if token < following.shape[-1]]
            forbidden = torch.tensor(known, dtype=torch.long, device=device)
        following.index_fill_(-1, forbidden, -torch.inf)
        endings = scores + following[..., end]
        following[..., end] = -torch.inf
        size, before = following.shape[-1], newest.shape[1]
        candidates = following.add_(scores[..., None]).flatten(1)
        scores, chosen = candidates.topk(min(beams, candidates.shape[1]))
        parents = chosen // size + before * torch.arange(len(active), device=device)[:, None]
        newest = chosen % size

        # One copy, so that the host waits for a GPU once a step. Float32 holds these integers.
        copied = torch.cat([endings, scores, parents, newest], dim=1).cpu().numpy()
        ends, (live, came_from, tokens) = copied[:, :before], np.split(copied[:, before:], 3, 1)
        if length or may_be_empty:
            # An ending counts if it is among the step's best `beams` candidates of either kind.
            bar = np.sort(np.hstack([live, ends]))[:, -live.shape[1], None]
            _collect(found, active, written, np.where(ends >= bar, ends, -np.inf), ended=True)
        inherited = written.reshape(len(active) * before, length)[came_from.astype(np.int64)]
        written = np.dstack([inherited, tokens.astype(np.int64)])
        leaders = zip(active.tolist(), live[:, 0].tolist(), strict=True)
        going = np.flatnonzero([_goes_on(found[each], leader, beams) for each, leader in leaders])
        if not len(going):
            return found
        rows = None
        if len(going) < len(active):
            active, written = active[going], written[going]
            rows = torch.from_numpy(going).to(device, non_blocking=device.type == "cuda")
            newest, scores, parents = newest[rows], scores[rows], parents[rows]
        cache.keep(parents.flatten(), rows)

    _collect(found, active, written, scores.cpu().numpy(), ended=False)
    return found


def _goes_on(found: list[Hypothesis], leader: float, beams: int) -> bool:
    to_beat = max(each.log_probability for each in found) if len(found) >= beams else -torch.inf
    return leader > to_beat


def _collect(
    found: list[list[Hypothesis]],
    active: NDArray[np.int64],
    written: NDArray[np.int64],
    scores: NDArray[np.float32],
    ended: bool,
) -> None:
    """Those that have a finite score."""
    finite = np.isfinite(scores)
    columns = active[finite.nonzero()[0]], written[finite], scores[finite]
    for sentence, tokens, score in zip(*(each.tolist() for each in columns), strict=True):
        found[sentence].append(Hypothesis(tokens, score, ended))
