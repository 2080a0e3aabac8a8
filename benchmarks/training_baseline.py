"""`sign2text` written plainly, in Signjoey's manner: padded batches, float32, no cache in search.

It can take over a run's weights, so the two can be shown to be the same network.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from signdata.translation.config import Architecture
from signdata.translation.network.layers import sinusoids


class Attention(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.heads = shape.heads
        self.norm = nn.LayerNorm(shape.width)
        self.query, self.key, self.value, self.output = (
            nn.Linear(shape.width, shape.width) for _ in range(4)
        )
        self.drop_weights = nn.Dropout(shape.attention_dropout)
        self.drop = nn.Dropout(shape.dropout)

    def forward(self, states: Tensor, mask: Tensor, memory: Tensor | None = None) -> Tensor:
        normed = self.norm(states)
        source = normed if memory is None else memory
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(normed), self.key(source), self.value(source))
        )
        scores = (query / math.sqrt(query.shape[-1])) @ key.mT
        weights = self.drop_weights(scores.masked_fill(~mask, -torch.inf).softmax(-1))
        change: Tensor = self.drop(self.output((weights @ value).transpose(1, 2).flatten(2)))
        return states + change


class FeedForward(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(shape.width)
        self.widen = nn.Linear(shape.width, shape.feed_forward)
        self.narrow = nn.Linear(shape.feed_forward, shape.width)
        self.drop = nn.Dropout(shape.dropout)

    def forward(self, states: Tensor) -> Tensor:
        change: Tensor = self.drop(self.narrow(self.drop(self.widen(self.norm(states)).relu())))
        return states + change


class PlainModel(nn.Module):
    positions: Tensor

    def __init__(self, shape: Architecture, inputs: int, vocabulary: int) -> None:
        super().__init__()
        self.scale = math.sqrt(shape.width)
        self.project = nn.Linear(inputs, shape.width)
        self.batch_norm = nn.BatchNorm1d(shape.width)
        self.words = nn.Embedding(vocabulary, shape.width)
        self.attention = nn.ModuleList(Attention(shape) for _ in range(shape.encoder_layers))
        self.forward_in = nn.ModuleList(FeedForward(shape) for _ in range(shape.encoder_layers))
        self.own = nn.ModuleList(Attention(shape) for _ in range(shape.decoder_layers))
        self.cross = nn.ModuleList(Attention(shape) for _ in range(shape.decoder_layers))
        self.forward_out = nn.ModuleList(FeedForward(shape) for _ in range(shape.decoder_layers))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(shape.width), nn.LayerNorm(shape.width)
        self.output = nn.Linear(shape.width, vocabulary)
        self.drop = nn.Dropout(shape.dropout)
        self.register_buffer("positions", sinusoids(torch.arange(1024), shape.width))

    def encode(self, frames: Tensor, mask: Tensor) -> Tensor:
        """`frames` are standardised already."""
        states = self.project(frames)
        states = states.masked_scatter(mask[..., None], self.batch_norm(states[mask]))
        states = self.drop(nn.functional.softsign(states) + self.positions[: frames.shape[1]])
        for attention, feed_forward in zip(self.attention, self.forward_in, strict=True):
            states = feed_forward(attention(states, mask[:, None, None]))
        memory: Tensor = self.encoder_norm(states)
        return memory

    def decode(self, tokens: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        length = tokens.shape[1]
        causal = torch.ones(length, length, dtype=torch.bool, device=tokens.device).tril()
        states: Tensor = self.drop(self.words(tokens) * self.scale + self.positions[:length])
        for own, cross, feed_forward in zip(self.own, self.cross, self.forward_out, strict=True):
            states = feed_forward(cross(own(states, causal), mask[:, None, None], memory))
        normed: Tensor = self.decoder_norm(states)
        return normed

    def take_over(self, weights: Mapping[str, Tensor]) -> None:
        def load(module: nn.Module, name: str, part: int = 0, parts: int = 1) -> None:
            for kind, parameter in module.named_parameters():
                parameter.data.copy_(weights[f"{name}.{kind}"].chunk(parts)[part])

        def load_attention(module: nn.Module, name: str) -> None:
            assert isinstance(module, Attention)
            load(module.norm, f"{name}.norm")
            load(module.output, f"{name}.output")
            if name.endswith("cross"):
                load(module.query, f"{name}.query")
                for part, layer in enumerate([module.key, module.value]):
                    load(layer, f"{name}.key_value", part, 2)
            else:
                for part, layer in enumerate([module.query, module.key, module.value]):
                    load(layer, f"{name}.project", part, 3)

        load(self.project, "embedding.project")
        load(self.batch_norm, "embedding.norm")
        self.batch_norm.get_buffer("running_mean").copy_(weights["embedding.norm.mean"])
        self.batch_norm.get_buffer("running_var").copy_(weights["embedding.norm.variance"])
        load(self.words, "decoder.embedding")
        load(self.encoder_norm, "encoder.norm")
        load(self.decoder_norm, "decoder.norm")
        load(self.output, "decoder.output")
        for depth, attention in enumerate(self.attention):
            load_attention(attention, f"encoder.attention.{depth}")
            load(self.forward_in[depth], f"encoder.feed_forward.{depth}")
        for depth, own in enumerate(self.own):
            load_attention(own, f"decoder.stack.{depth}.own")
            load_attention(self.cross[depth], f"decoder.stack.{depth}.cross")
            load(self.forward_out[depth], f"decoder.stack.{depth}.feed_forward")
