"""What a run takes over from the one that `start_from` names."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Self

import numpy as np

from signdata.analysis.held_out import TrainingSamples
from signdata.errors import SigndataError, UsageError, some_of
from signdata.loading.likeness import feature_differences
from signdata.translation.config import Config
from signdata.translation.data.compatibility import same_points
from signdata.translation.network.layers import Encoder
from signdata.translation.network.model import Network
from signdata.translation.network.sltr import SltrDecoder
from signdata.translation.run import RECORD_FILE, TEXTS_FILE, Run, RunRecord
from signdata.translation.training.checkpoint import copy_into
from signdata.translation.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_MOST_UNKNOWN = 0.05


class EarlierRun(Run):
    @classmethod
    def named_in(cls, config: Config, begun: RunRecord | None) -> Self | None:
        """For a run that is `begun`, it must still be what it was. A finished one needs none."""
        if (path := config.start_from) is None:
            return None
        if begun is None or begun.config.start_from != path:
            return cls(path)
        if not (path / RECORD_FILE).exists():
            if begun.finished:
                return None
            raise SigndataError(f"This run started from {path}, and needs it back to resume.")
        earlier = cls(path)
        if begun.started_from and begun.started_from != earlier.final_digest():
            raise SigndataError(
                f"{path} has been trained anew since this run started from it. Give a new folder "
                "to start from its present weights, or put the earlier one back."
            )
        return earlier

    def final_digest(self) -> str | None:
        """Of its weights, unless they may still change."""
        return self.weights_digest() if self.record.finished else None

    @property
    def reads_own_points(self) -> bool:
        return self.record.skeleton is not None and not self.config.input.keypoints.common

    def check(self, config: Config) -> None:
        """That what `config` would take over means the same there."""
        theirs = self.config
        if theirs.has_decoder and config.has_decoder and theirs.target != config.target:
            raise UsageError(
                f"{self.path} writes {theirs.target}, and {config.system} writes {config.target}, "
                "so it cannot start from that run. Leave start_from out."
            )
        if theirs.has_text_vocabulary and config.has_text_vocabulary:
            self._require_same("model.decoder", theirs.model.decoder, config.model.decoder)
            self._require_same("text.lowercase", theirs.text.lowercase, config.text.lowercase)
        if theirs.target == config.target == "tiers":
            self._require_same("tiers.step", theirs.tiers.step, config.tiers.step)
            names = (sorted(each.tiers.names or ()) for each in (theirs, config))
            self._require_same("tiers.names", *names)

    def text_vocabulary(self) -> Vocabulary | None:
        return self.vocabulary if self.config.has_text_vocabulary else None

    def judge_loss(self, loss: str, share: float) -> None:
        """Of the new training data, an inherited vocabulary may lose only a small share."""
        message = f"The vocabulary of {self.path} {loss}."
        if share > _MOST_UNKNOWN:
            raise SigndataError(
                f"{message} Leave start_from out, or train that run on these data sets too."
            )
        log.warning("%s", message)

    def texts_with(self, own: Sequence[str], samples: TrainingSamples) -> list[str] | None:
        """The training sentences of both runs; None if some are unknown."""
        if (inherited := self.training_texts()) is not None:
            return [*own, *set(inherited).difference(own)]
        hashes = self.training_samples().hashes
        if len(hashes) and np.isin(hashes, samples.hashes).all():
            return list(own)
        log.warning(
            "%s has no %s, so `evaluate` will give this run no unseen score and no floor.",
            self.path,
            TEXTS_FILE,
        )
        return None

    def give_weights(self, network: Network, record: RunRecord) -> None:
        """Those of every part that the two networks share."""
        theirs, ours = self.config, record.config
        own, weights = network.tensors(), self.weights()
        if not self._reads_as(record):
            if "vectors" not in (theirs.source, ours.source):
                log.warning("%s read another input, so the first layer starts afresh.", self.path)
            weights = {name: each for name, each in weights.items() if _part(name) != "embedding"}
        # The bigrams are counted from this run's data.
        shared = {name: own[name] for name in own if name in weights and _part(name) != "bigrams"}
        if unfit := [
            name for name, tensor in shared.items() if tensor.shape != weights[name].shape
        ]:
            raise UsageError(
                f"The weights of {self.path} have other shapes ({some_of(unfit, 3)}). "
                "Give this run the same [model] and [sem] settings."
            )
        if not shared:
            raise UsageError(f"{self.path} has no part in common with {ours.system}.")
        if network.space and theirs.uses_teacher:
            self._require_same("sem.teacher", theirs.sem.teacher, ours.sem.teacher)
        parts = dict.fromkeys(map(_part, shared))
        # Attention's weights have one shape for any number of heads, but not one meaning.
        if any(isinstance(getattr(network, part), Encoder | SltrDecoder) for part in parts):
            self._require_same("model.heads", theirs.model.heads, ours.model.heads)
        copy_into(shared, weights)
        log.info("Taken from %s: %s.", self.path, ", ".join(parts))

    def _require_same(self, setting: str, theirs: object, ours: object) -> None:
        if theirs != ours:
            raise UsageError(f"{self.path} has {setting} = {theirs}; this run needs the same.")

    def _reads_as(self, record: RunRecord) -> bool:
        earlier, theirs, ours = self.record, self.config.input, record.config.input
        if (self.config.source, theirs.name) != (record.config.source, ours.name):
            return False
        if earlier.features and record.features:
            return not feature_differences(earlier.features, record.features)
        if earlier.skeleton and record.skeleton:
            cleaning = {"min_confidence", "max_gap"}  # these leave each value's meaning as it is
            before, now = (each.keypoints.model_dump(exclude=cleaning) for each in (theirs, ours))
            return before == now and same_points(earlier.skeleton, record.skeleton, ours.keypoints)
        return True


def _part(weight: str) -> str:
    return weight.partition(".")[0]
