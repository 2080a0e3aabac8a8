"""Several runs that translate together, by the mean of their probabilities for each token."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from signdata.errors import UsageError
from signdata.translation.run import Run
from signdata.translation.search import Cache
from signdata.translation.vocabulary import PretrainedVocabulary


class MeanCache:
    def __init__(self, caches: Sequence[Cache]) -> None:
        self._caches = caches

    def step(self, tokens: Tensor) -> Tensor:
        each = [cache.step(tokens).float().log_softmax(-1) for cache in self._caches]
        return torch.stack(each).logsumexp(0) - math.log(len(each))

    def keep(self, parents: Tensor, sentences: Tensor | None) -> None:
        for cache in self._caches:
            cache.keep(parents, sentences)


def check_partner(run: Run, partner: Run) -> None:
    ours, theirs = _conventions(run), _conventions(partner)
    if unlike := [name for name in ours if ours[name] != theirs[name]]:
        raise UsageError(
            f"{partner.path} cannot join {run.path} in an ensemble: they differ in "
            f"{', '.join(unlike)}. Train it on the same data, with another seed."
        )


def _conventions(run: Run) -> dict[str, object]:
    """How a run wants its input prepared, and what its token numbers mean."""
    record, config = run.record, run.config
    read = config.input.model_dump(include={"name", "fps", "max_frames", "keypoints"})
    words = run.vocabulary if config.writes_text else None
    return {
        "input": (read, record.features, not config.input.keypoints.common and record.skeleton),
        "glosses": config.input.name == "glosses" and record.glosses,
        "teacher": config.input.name is None and (config.sem.teacher, config.text.lowercase),
        "vocabulary": (config.model.decoder, record.vocabulary_checksum, record.languages),
        "special tokens": isinstance(words, PretrainedVocabulary) and words.templates,
    }
