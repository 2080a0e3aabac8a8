"""Inputs with their targets, and how some of them become a batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from signdata.errors import some_of
from signdata.loading import Item, collate
from signdata.translation.data.batch import Batch, padded, rounded_up
from signdata.translation.teacher import Teacher
from signdata.translation.vocabulary import Vocabulary

Values = NDArray[Any]
Load = Callable[[Sequence[int], int], list[Values]]
"""Indices and an epoch to frames or gloss numbers."""


@dataclass(frozen=True)
class Examples:
    """Without `load`, the input is the teacher's vector of the text itself."""

    ids: Sequence[str]
    texts: Sequence[str]
    targets: Sequence[NDArray[np.int32]]
    lengths: NDArray[np.int64]
    """Of the inputs, or of the targets if there are none: what batches are bucketed by."""
    usable: NDArray[np.int64]
    """The examples that go into batches."""
    load: Load | None = None
    glosses: Sequence[Sequence[int]] | None = None
    teacher: tuple[Tensor, NDArray[np.int64]] | None = None
    """The table of vectors, and each example's row in it."""

    @classmethod
    def of(
        cls,
        ids: Sequence[str],
        texts: Sequence[str],
        languages: Sequence[str],
        vocabulary: Vocabulary | None,
        *,
        load: Load | None = None,
        lengths: NDArray[np.int64] | None = None,
        glosses: Sequence[Sequence[int]] | None = None,
        teacher: Teacher | None = None,
        max_tokens: int | None = None,
    ) -> Examples:
        """`lengths` are those of what `load` gives. A text over `max_tokens` is not usable."""
        targets = [
            np.array(vocabulary.target(text, language) if vocabulary else [0, 0], np.int32)
            for text, language in zip(texts, languages, strict=True)
        ]
        tokens = np.array([len(target) for target in targets], np.int64)
        return cls(
            ids,
            texts,
            targets,
            lengths=tokens if lengths is None else lengths,
            usable=np.flatnonzero(tokens - 2 <= (max_tokens or np.inf)),
            load=load,
            glosses=glosses,
            teacher=None if teacher is None else (teacher.table, teacher.rows(texts)),
        )

    def cause_of_nan(self, indices: Sequence[int], cure_for_divergence: str) -> str:
        """Why the loss on these examples is not a number."""
        load = self.load
        if infinite := [self.ids[n] for n in indices if load and np.isinf(load([n], 0)[0]).any()]:
            return f"The input of {some_of(infinite)} is infinite: repair it, or leave it out."
        return f"Its inputs are finite, so the weights diverged: {cure_for_divergence}."

    def totals(self, indices: Sequence[int]) -> list[int]:
        """What the text, SEM and gloss losses of these examples are averaged over."""
        labels = sum(len(self.targets[index]) - 1 for index in indices)
        glosses = sum(len(self.glosses[index]) for index in indices) if self.glosses else 0
        return [max(1, labels), len(indices), max(1, glosses)]

    def batch(
        self,
        indices: Sequence[int],
        values: Sequence[Values] | None = None,
        round_up_to: int | None = None,
        pin_memory: bool = False,
    ) -> Batch:
        """`values` stand in for the stored inputs. `round_up_to` pads to few, recurring shapes."""
        targets = [self.targets[index] for index in indices]
        counts = [len(target) - 1 for target in targets]
        batch = Batch(
            size=len(indices),
            target=padded(
                targets, 1 + (rounded_up(max(counts), 16) if round_up_to else max(counts))
            ),
            label_counts=torch.tensor(counts),
            scales=torch.ones(3),
        )
        if self.load is not None:
            values = values or self.load(indices, 0)
            longest = max(map(len, values))
            if round_up_to:
                longest = min(rounded_up(longest, 16), round_up_to)
            items = [Item(index, each) for index, each in zip(indices, values, strict=True)]
            inputs = collate(items, None, longest, pin_memory)
            batch.source, batch.lengths = inputs.inputs, inputs.lengths
        if self.glosses is not None:
            glosses = [self.glosses[index] for index in indices]
            batch.glosses = padded(glosses, max(1, *map(len, glosses)))
            batch.gloss_counts = torch.tensor([len(sequence) for sequence in glosses])
        if self.teacher is not None:
            table, rows = self.teacher
            batch.vectors = table[rows[list(indices)]]
        return batch.pin_memory() if pin_memory else batch
