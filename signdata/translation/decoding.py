"""Running a network over examples: what validation and translation have in common."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import torch

from signdata.loading import FrameBatchSampler
from signdata.translation.data.batch import Batch, made_ahead
from signdata.translation.data.examples import Examples
from signdata.translation.ensemble import MeanCache
from signdata.translation.network.layout import Packed
from signdata.translation.network.model import Network
from signdata.translation.search import Hypothesis, beam_search
from signdata.translation.vocabulary import Vocabulary

# Validation's loss holds every token's logits in float32, twice: a gigabyte in all.
_MOST_LOGITS = 1 << 27


def alike_in_length(
    examples: Examples, network: Network, device: torch.device, beams: int
) -> list[Sequence[int]]:
    """Batches as large as pay off; a pretrained decoder's huge vocabulary keeps them smaller."""
    rows = (2048 if device.type == "cuda" else 384) // (8 if network.config.model.pretrained else 1)
    sentences = max(1, min(rows // beams, rows // 4))
    lengths = examples.lengths[examples.usable]
    sampler = FrameBatchSampler(lengths, 128 * sentences, sentences, shuffle=False)
    words = network.decoder.embedding.weight.shape[0] if network.decoder else 0
    groups: list[Sequence[int]] = []
    for batch in sampler:
        indices = examples.usable[batch].tolist()
        longest = max(len(examples.targets[index]) for index in indices)
        size = max(1, _MOST_LOGITS // max(1, longest * words))
        groups += [indices[first : first + size] for first in range(0, len(indices), size)]
    return groups


def on_device(
    examples: Examples, groups: Sequence[Sequence[int]], device: torch.device
) -> Iterator[tuple[Sequence[int], Batch]]:
    """Each group of examples, with its batch."""
    make = partial(examples.batch, pin_memory=device.type == "cuda")
    batches = made_ahead((partial(make, indices) for indices in groups), device)
    return zip(groups, (batch.to(device) for batch in batches), strict=True)


def search(
    memories: Mapping[Network, Packed | None],
    vocabulary: Vocabulary,
    batch: Batch,
    beams: int,
    longest: int,
) -> list[list[Hypothesis]]:
    """With what one network made of the batch, or each network of an ensemble."""
    caches = []
    for network, memory in memories.items():
        assert network.decoder is not None
        assert memory is not None
        caches.append(network.decoder.start(memory))
    cache = caches[0] if len(caches) == 1 else MeanCache(caches)
    *opening, starts = batch.target[:, : vocabulary.given].unbind(1)
    for tokens in opening:
        cache.step(tokens[:, None])
    return beam_search(
        cache,
        starts,
        end=vocabulary.end,
        banned=vocabulary.banned,
        beams=beams,
        longest=longest,
    )
