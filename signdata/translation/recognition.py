"""The glosses that `sign2gloss` found, with their times."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from signdata.loading import GlossVocabulary
from signdata.schema import Annotation
from signdata.translation.ctc import align

GLOSS_TIER = "glosses"
# Seconds. CTC marks a moment of a sign, and most signs are over this long before and after it.
_REACH = 0.3


def log_probability(frames: Tensor, tokens: Sequence[int]) -> float:
    """Of these glosses, over all their alignments. `frames` has a row of log-probabilities each."""
    labels = torch.tensor(tokens, dtype=torch.long)
    lengths = torch.tensor(len(frames)), torch.tensor(len(labels))
    return -float(functional.ctc_loss(frames, labels, *lengths, reduction="sum"))


def timed_glosses(
    frames: Tensor, tokens: Sequence[int], glosses: Sequence[str], seconds: float
) -> list[Annotation]:
    """The `frames` cover `seconds`. Glosses that lie close share the gap between them."""
    starts, ends = align(frames.numpy(), tokens, GlossVocabulary.PAD).T * (seconds / len(frames))
    between = (ends[:-1] + starts[1:]) / 2
    starts = np.maximum(starts - _REACH, np.append(0, between)).round(3)
    ends = np.minimum(np.minimum(ends + _REACH, np.append(between, np.inf)).round(3), seconds)
    spans = zip(starts.tolist(), ends.tolist(), glosses, strict=False)
    return [Annotation(start=start, end=end, label=label) for start, end, label in spans]
