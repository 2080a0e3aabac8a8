"""Pre-norm transformer layers over packed sequences, in Signjoey's arrangement."""

import math
import platform
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from signdata.translation.config import Architecture
from signdata.translation.network.dropout import dropout
from signdata.translation.network.layout import Layout, Packed


@cache
def _onednn_is_faster() -> bool:
    """On AMD's processors, it multiplies float32 twice as fast as MKL, which torch would use."""
    listing = Path("/proc/cpuinfo")
    processor = listing.read_text() if listing.exists() else platform.processor()
    return "AuthenticAMD" in processor and torch.backends.mkldnn.is_available()


def product(rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if not rows.is_cpu or torch.is_autocast_enabled("cpu") or not _onednn_is_faster():
        return functional.linear(rows, weight, bias)
    if torch.is_grad_enabled():
        return functional.linear(rows.to_mkldnn(), weight, bias).to_dense()
    # The operator that torch.compile uses. It spares those two copies, but has no gradient.
    found: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return found


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return product(input, self.weight, self.bias)


def linear(inputs: int, outputs: int, parts: int = 1) -> nn.Linear:
    """A Xavier-initialised layer; with `parts`, several of them fused into one product."""
    layer = Linear(inputs, outputs * parts)
    for weight in layer.weight.chunk(parts):
        nn.init.xavier_uniform_(weight)
    nn.init.zeros_(layer.bias)
    return layer


def sinusoids(positions: Tensor, width: int) -> Tensor:
    steps = torch.arange(0, width, 2, device=positions.device)
    angles = positions[..., None] * torch.exp(steps * (-math.log(10_000) / width))
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(-2)


class Block(nn.Module):
    """A module that follows the architecture's dropout settings while it trains."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture

    def drop(self, values: Tensor) -> Tensor:
        return dropout(values, self.architecture.dropout) if self.training else values

    def positioned(self, sequences: Packed) -> Tensor:
        layout = sequences.layout
        steps = torch.arange(layout.mask.shape[1], device=layout.mask.device)
        table = sinusoids(steps, self.architecture.width)
        return self.drop(sequences.rows + table[layout.positions])


class Attention(Block):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.norm = nn.LayerNorm(architecture.width)
        self.output = linear(architecture.width, architecture.width)

    def heads(self, grid: Tensor) -> tuple[Tensor, ...]:
        """Split `(batch, time, parts * width)` into parts of `(batch, heads, time, size)`."""
        heads = self.architecture.heads
        parts = grid.unflatten(-1, (-1, heads, self.architecture.width // heads)).unbind(2)
        return tuple(part.transpose(1, 2) for part in parts)

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, causal: bool = False
    ) -> Tensor:
        """Mix the values, and join the heads again to `(batch, time, width)`."""
        rate = self.architecture.attention_dropout if self.training else 0.0
        if self.training and query.is_cpu:
            # torch's fused CPU kernel has no dropout, and a backward pass several times slower.
            scores = (query * query.shape[-1] ** -0.5) @ key.mT
            if causal:
                bias = torch.full(scores.shape[-2:], -torch.inf, dtype=scores.dtype).triu(1)
            if bias is not None:
                scores = scores.add_(bias)
            mixed = dropout(scores.softmax(-1), rate) @ value
        else:
            mixed = functional.scaled_dot_product_attention(
                query, key, value, bias, dropout_p=rate, is_causal=causal
            )
        return mixed.transpose(1, 2).flatten(2)


class SelfAttention(Attention):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.project = linear(architecture.width, architecture.width, parts=3)

    def forward(self, rows: Tensor, layout: Layout, causal: bool = False) -> Tensor:
        query, key, value = self.heads(layout.pad(self.project(self.norm(rows))))
        # Padding follows the tokens, so a causal mask hides it already.
        mixed = self.attend(query, key, value, None if causal else layout.bias, causal)
        return rows + self.drop(self.output(layout.pack(mixed)))


class FeedForward(Block):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.norm = nn.LayerNorm(architecture.width)
        self.widen = linear(architecture.width, architecture.feed_forward)
        self.narrow = linear(architecture.feed_forward, architecture.width)

    def forward(self, rows: Tensor) -> Tensor:
        hidden = self.drop(self.widen(self.norm(rows)).relu_())
        return rows + self.drop(self.narrow(hidden))


class Encoder(Block):
    def __init__(self, architecture: Architecture, layers: int) -> None:
        super().__init__(architecture)
        self.width = architecture.width
        self.attention = nn.ModuleList(SelfAttention(architecture) for _ in range(layers))
        self.feed_forward = nn.ModuleList(FeedForward(architecture) for _ in range(layers))
        self.norm = nn.LayerNorm(architecture.width)

    def forward(self, sequences: Packed) -> Packed:
        rows = self.positioned(sequences)
        for attention, feed_forward in zip(self.attention, self.feed_forward, strict=True):
            rows = feed_forward(attention(rows, sequences.layout))
        return sequences.with_rows(self.norm(rows))


class WordEmbedding(nn.Embedding):
    """Small weights, scaled up on the way in, so that they can serve as the output layer too."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.embedding_dim**-0.5)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) * math.sqrt(self.embedding_dim)
