"""Sentence embeddings (SEM) inside the network: their coordinates, and the way to a decoder."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from signdata.translation.network.layers import linear
from signdata.translation.network.layout import Layout, Packed


class SemSpace(nn.Module):
    """Puts the teacher's vectors, whitened or not, on the unit sphere that the network uses."""

    centre: Tensor
    whitening: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("whitening", torch.eye(size))

    def whiten(self, vectors: Tensor, floor: float) -> None:
        """Fit ZCA. Directions with under `floor` times the mean variance are not blown up."""
        units = functional.normalize(vectors.double(), dim=-1)
        variances, axes = torch.linalg.eigh(torch.cov(units.T, correction=0))
        # With under four sentences a dimension, the weak directions are noise: whiten less.
        floor += max(0, units.shape[1] / len(units) - 1 / 4)
        if variances.mean() > 0:
            self.centre.copy_(units.mean(0))
            self.whitening.copy_(axes * (variances + floor * variances.mean()).rsqrt() @ axes.T)

    def forward(self, vectors: Tensor) -> Tensor:
        with torch.autocast(vectors.device.type, enabled=False):
            centred = functional.normalize(vectors.float(), dim=-1) - self.centre
            return functional.normalize(centred @ self.whitening, dim=-1)


class SemBridge(nn.Module):
    """Projects a SEM vector to memory slots, or each state of a sequence to one slot."""

    def __init__(self, size: int, width: int, slots: int) -> None:
        super().__init__()
        self.slots = slots
        self.project = linear(size, width, parts=slots)

    def forward(self, vectors: Tensor, noise: float = 0.0) -> Packed:
        slots = self._slots(vectors, noise)
        mask = torch.ones(slots.shape[:2], dtype=torch.bool, device=slots.device)
        return Packed(slots.flatten(0, 1), Layout(mask))

    def sequence(self, states: Packed) -> Packed:
        return states.with_rows(self._slots(states.rows, 0.0).mean(1))

    def _slots(self, vectors: Tensor, noise: float) -> Tensor:
        # Each value has a mean square of one, whatever the teacher: noise is relative to that.
        scaled = functional.normalize(vectors.float(), dim=-1) * math.sqrt(vectors.shape[-1])
        if noise and self.training:
            scaled = scaled + noise * torch.randn_like(scaled)
        slots: Tensor = self.project(scaled).unflatten(-1, (self.slots, -1))
        return slots
