"""What a run takes over from the one that `start_from` names."""

from __future__ import annotations

import logging

import numpy as np

from signdata.errors import UsageError, some_of
from signdata.translation.data.compatibility import feature_differences, same_points
from signdata.translation.network.layers import Encoder
from signdata.translation.network.model import Network
from signdata.translation.network.sltr import SltrDecoder
from signdata.translation.run import TEXTS_FILE, Run, RunRecord
from signdata.translation.training.checkpoint import copy_into
from signdata.translation.training.material import Material

log = logging.getLogger(__name__)


def inherit_weights(network: Network, earlier: Run, run: Run) -> None:
    own, theirs = network.tensors(), earlier.weights()
    if not _same_input(earlier.record, run.record):
        if earlier.config.input.name and run.config.input.name:
            log.warning("%s read another input, so the first layer starts afresh.", earlier.path)
        theirs = {name: each for name, each in theirs.items() if not name.startswith("embedding.")}
    shared = {name: tensor for name, tensor in own.items() if name in theirs}
    if unfit := [name for name, tensor in shared.items() if tensor.shape != theirs[name].shape]:
        raise UsageError(
            f"The weights of {earlier.path} have other shapes ({some_of(unfit, 3)}). "
            "Give this run the same [model] and [sem] settings."
        )
    if not shared:
        raise UsageError(f"{earlier.path} has no part in common with {run.config.system}.")
    if network.space and earlier.config.uses_teacher:
        require_same(earlier, "sem.teacher", earlier.config.sem.teacher, run.config.sem.teacher)
    parts = dict.fromkeys(name.partition(".")[0] for name in shared)
    # Attention's weights have one shape for any number of heads, but not one meaning.
    if any(isinstance(getattr(network, part), Encoder | SltrDecoder) for part in parts):
        require_same(earlier, "model.heads", earlier.config.model.heads, run.config.model.heads)
    copy_into(shared, theirs)
    log.info("Taken from %s: %s.", earlier.path, ", ".join(parts))


def require_same(earlier: Run, setting: str, theirs: object, ours: object) -> None:
    if theirs != ours:
        raise UsageError(f"{earlier.path} has {setting} = {theirs}; this run needs the same.")


def seen_texts(material: Material) -> list[str] | None:
    """The training sentences of this run and of those before it; None if some are unknown."""
    own, earlier = material.text_splits["train"].texts, material.earlier
    if earlier is None:
        return sorted(own)
    if (inherited := earlier.training_texts()) is not None:
        return sorted([*own, *set(inherited).difference(own)])
    samples = earlier.training_samples().hashes
    if len(samples) and np.isin(samples, material.own_training_samples.hashes).all():
        return sorted(own)
    log.warning(
        "%s has no %s, so `evaluate` will give this run no unseen score and no floor.",
        earlier.path,
        TEXTS_FILE,
    )
    return None


def _same_input(earlier: RunRecord, record: RunRecord) -> bool:
    theirs, ours = earlier.config.input, record.config.input
    if theirs.name != ours.name:
        return False
    if earlier.features and record.features:
        return not feature_differences(earlier.features, record.features)
    if earlier.skeleton and record.skeleton:
        cleaning = {"min_confidence", "max_gap"}  # these leave each value's meaning as it is
        before, now = (each.keypoints.model_dump(exclude=cleaning) for each in (theirs, ours))
        return before == now and same_points(earlier.skeleton, record.skeleton, ours.keypoints)
    return True
