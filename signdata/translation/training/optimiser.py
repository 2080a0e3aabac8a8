"""Adam over one flat buffer: clipping, averaging and the sum over processes are one call each."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby

import torch
from torch import Tensor, distributed
from torch.optim.adam import adam

from signdata.translation import processes
from signdata.translation.config import Stage

_ALIGNMENT = 64  # values; vectorised kernels want each tensor to start on a boundary


class Optimiser:
    """The parameters become views of `values`, and their gradients are added into `gradients`."""

    def __init__(
        self, parameters: Iterable[Tensor], stage: Stage, pretrained: Iterable[Tensor] = ()
    ) -> None:
        """Those that are `pretrained` move at the stage's rate for the decoder."""
        self._stage = stage
        self.parameters = sorted(parameters, key=lambda parameter: parameter.ndim < 2)
        sizes = [-(-each.numel() // _ALIGNMENT) * _ALIGNMENT for each in self.parameters]
        self.values = self.parameters[0].new_zeros(sum(sizes))
        self._gradient = torch.zeros_like(self.values)
        self.gradients: list[Tensor] = []
        slots = zip(self.values.split(sizes), self._gradient.split(sizes), strict=True)
        for parameter, (value, gradient) in zip(self.parameters, slots, strict=True):
            parameter.data = value[: parameter.numel()].view_as(parameter).copy_(parameter.data)
            self.gradients.append(gradient[: parameter.numel()].view_as(parameter))

        self.state = {name: torch.zeros_like(self.values) for name in ("momentum", "variance")}
        if stage.average:
            self.state["average"] = self.values.clone()
        slower, rate = set(pretrained), stage.decoder_learning_rate or stage.learning_rate
        assert rate != "auto"

        def treatment(index: int) -> tuple[float, float]:
            parameter = self.parameters[index]
            # AdamW leaves biases and norms undecayed; Signjoey's Adam decays everything.
            decayed = parameter.ndim >= 2 or stage.optimiser == "adam"
            share = rate / stage.learning_rate if parameter in slower else 1.0
            return stage.weight_decay if decayed else 0.0, share

        self._groups: list[tuple[slice, float, float]] = []
        end = 0
        for (decay, share), indices in groupby(range(len(sizes)), treatment):
            start, end = end, end + sum(sizes[index] for index in indices)
            self._groups.append((slice(start, end), decay, share))

    def update(self, step: int, rate: float, sentence_length: float) -> Tensor:
        """Apply and clear the gradient, and return its norm. Steps count from zero."""
        stage = self._stage
        if processes.count() > 1:
            distributed.all_reduce(self._gradient)
        norm = self._gradient.dot(self._gradient).sqrt()
        excess = (norm / stage.clip).clamp(min=1) if stage.clip else None
        # Adam's decay is part of the gradient. Signjoey sets it against a loss for each sentence,
        # and ours is for each token.
        scale = 1 / sentence_length if stage.optimiser == "adam" else 1
        for part, decay, share in self._groups:
            adam(
                [self.values[part]],
                [self._gradient[part]],
                [self.state["momentum"][part]],
                [self.state["variance"][part]],
                [],
                [norm.new_full((), step)],
                fused=True,
                grad_scale=excess,
                decoupled_weight_decay=stage.optimiser == "adamw",
                amsgrad=False,
                beta1=stage.betas[0],
                beta2=stage.betas[1],
                lr=rate * share,
                weight_decay=decay * scale,
                eps=1e-8,
                maximize=False,
            )
        self._gradient.zero_()
        if stage.average:
            # Early on the average is short, or it would remember the random start.
            decay = min(stage.average, (1 + step) / (10 + step))
            self.state["average"].lerp_(self.values, 1 - decay)
        return norm

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Give the network its averaged weights, if there are any, for the time being."""
        if "average" not in self.state:
            yield
            return
        current = self.values.clone()
        self.values.copy_(self.state["average"])
        try:
            yield
        finally:
            self.values.copy_(current)


def rate_for_width(width: int) -> float | None:
    """For a pretrained decoder. One of T5-small's size bears the rate of the new layers; one of
    mBART's gets the paper's."""
    if width <= 512:
        return None
    return 1e-4 if width <= 768 else 1e-5


def learning_rate(stage: Stage, step: int, steps: int, cuts: int) -> float:
    warmup = round(stage.warmup * steps if stage.warmup < 1 else stage.warmup)
    if step < warmup:
        return stage.learning_rate * (step + 1) / warmup
    done = (step - warmup) / (steps - warmup)
    factor = {
        "linear": 1 - done,
        "cosine": (1 + math.cos(math.pi * done)) / 2,
        "constant": 1.0,
        "plateau": stage.plateau_factor**cuts,
    }
    return stage.learning_rate * factor[stage.schedule]
