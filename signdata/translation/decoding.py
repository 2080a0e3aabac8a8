"""From prepared examples to what a run writes for them."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import torch

from signdata.devices import explaining_full_memory
from signdata.errors import SigndataError, some_of
from signdata.progress import track
from signdata.translation import processes
from signdata.translation.data.examples import Examples
from signdata.translation.losses import encode
from signdata.translation.ranking import best, with_reverse_scores
from signdata.translation.recognition import GLOSS_TIER, log_probability, timed_glosses
from signdata.translation.run import Run
from signdata.translation.search import Hypothesis, search
from signdata.translation.targets import Target, Tiers

log = logging.getLogger(__name__)

LESS_MEMORY = "use --device cpu"

Seconds = Mapping[str, float | None]
"""By id, how long each input lasts, where that is known."""


@dataclass(frozen=True)
class Translation:
    """What a run wrote for one input.

    Attributes:
        id: The sample's id, the file's name, or the sentence's number.
        text: The sentence. From a run that writes glosses or tiers, the glosses on one line,
            unless `then` makes a sentence of them.
        log_probability: How probable the run finds this output.
        glosses: From a run that writes glosses or tiers.
        tiers: From a run that gives times, in seconds from the start of the input.
    """

    id: str
    text: str
    log_probability: float
    glosses: list[str] | None = field(default=None, kw_only=True)
    tiers: Tiers | None = field(default=None, kw_only=True)

    def to_json(self) -> dict[str, Any]:
        """The fields that have a value, with the tiers as SignBLEU's JSON has them."""
        fields = {name: value for name, value in vars(self).items() if value is not None}
        if self.tiers is not None:
            fields["tiers"] = {
                name: [{"gloss": each.label, "start": each.start, "end": each.end} for each in tier]
                for name, tier in self.tiers.items()
            }
        return fields


@dataclass(frozen=True)
class SpanTranslation(Translation):
    """The translation of a part of a recording.

    Attributes:
        start: The second of the recording at which the part begins.
        end: The second at which it ends.
    """

    start: float
    end: float


@dataclass(frozen=True)
class SentenceTranslation(Translation):
    """The translation of a typed sentence, or of a line of a text file.

    Attributes:
        source: The sentence as it was given.
    """

    source: str


class Decoding:
    """A run's network on its device, with those of its partners in an ensemble."""

    def __init__(self, runs: Sequence[Run], target: Target, device: torch.device) -> None:
        self._run, self._target, self._device = runs[0], target, device
        self._networks = [run.network().to(device) for run in runs]

    @torch.no_grad()
    @explaining_full_memory(LESS_MEMORY)
    def __call__(
        self, examples: Examples, beams: int, length_penalty: float, seconds: Seconds
    ) -> list[Translation]:
        if not len(examples.usable):
            return []
        target, longest, device = self._target, self._run.record.longest_output, self._device
        chosen: dict[int, Translation] = {}
        cut_off, (_, fusion, consensus) = [], self._run.search
        # In float32, so that a translation does not depend on what it is batched with.
        with processes.computing(device), track("Translating", len(examples.usable)) as advance:
            pretrained = self._run.config.model.pretrained
            groups = examples.alike_in_length(target, pretrained, device, beams)
            for indices, batch in examples.on_device(groups, device):
                encoded = {network: encode(network, batch) for network in self._networks}
                first, logits = encoded[self._networks[0]], []
                if first.gloss_logits and not first.memory:
                    logits = first.gloss_logits.apart()
                    # CTC cannot run on, and finds more signs than any training sentence had.
                    longest = max(map(len, logits)) + 1
                found = search(encoded, target, batch.target, beams, longest, fusion)
                found = with_reverse_scores(found, self._networks, batch, beams, fusion)
                for index, hypotheses, own in zip_longest(indices, found, logits):
                    id = examples.ids[index]
                    if not hypotheses:
                        raise SigndataError(
                            f"The input of {id} is infinite, or far beyond what "
                            "training saw. Repair it, or leave it out."
                        )
                    winner = best(hypotheses, length_penalty, consensus)
                    chosen[index] = self._written(id, winner, own, seconds.get(id))
                    cut_off += [id] * (not winner.ended)
                advance(len(indices))
        if cut_off:
            log.warning("Cut off at %d tokens: the translation of %s.", longest, some_of(cut_off))
        return [chosen[index] for index in sorted(chosen)]

    def _written(
        self, id: str, found: Hypothesis, logits: torch.Tensor | None, seconds: float | None
    ) -> Translation:
        """`logits` are those of `sign2gloss`, from which its glosses get their times."""
        output = self._target.decode(found.tokens)
        if logits is None:
            return Translation(id=id, log_probability=found.log_probability, **vars(output))
        frames = logits.log_softmax(-1)
        if seconds:
            timed = timed_glosses(frames, found.tokens, output.glosses or [], seconds)
            output = replace(output, tiers={GLOSS_TIER: timed})
        chance = log_probability(frames, found.tokens)
        return Translation(id=id, log_probability=chance, **vars(output))
