"""Hugging Face models as parts of ours: mBART's or T5's decoder, and MiniLM's layers."""

from __future__ import annotations

import inspect
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput

from signdata.translation.hub import fetching, model_config
from signdata.translation.network.layout import Packed


def _load(kind: Any, source: str | Path) -> Any:
    """The weights of a hub name or folder (str); of a run's folder (Path), the shape alone."""
    with fetching(str(source)):
        if isinstance(source, Path):
            config = model_config(source)
            return kind.from_config(config, dtype=torch.float32, trust_remote_code=False)
        return kind.from_pretrained(source, dtype=torch.float32, trust_remote_code=False)


def positions(name: str) -> int:
    return int(getattr(model_config(name), "max_position_embeddings", sys.maxsize))


class PretrainedEncoder(nn.Module):
    """A BERT-like text encoder whose word embeddings are replaced by embedded frames."""

    def __init__(self, source: str | Path) -> None:
        super().__init__()
        self.model = _load(transformers.AutoModel, source)
        self.model.set_input_embeddings(None)
        self.model.pooler = None
        self.width: int = self.model.config.hidden_size

    def forward(self, frames: Packed) -> Packed:
        output = self.model(inputs_embeds=frames.padded(), attention_mask=frames.layout.mask)
        return frames.with_rows(frames.layout.pack(output.last_hidden_state))


class PretrainedDecoder(nn.Module):
    """An encoder-decoder model without its encoder."""

    def __init__(self, source: str | Path) -> None:
        super().__init__()
        self.model = _load(transformers.AutoModelForSeq2SeqLM, source)
        self.model.base_model.encoder = None
        self.width: int = self.model.config.hidden_size
        # transformers renamed this argument in the course of version 5.
        arguments = inspect.signature(self.model.forward).parameters
        self.cache_argument = "cache" if "cache" in arguments else "past_key_values"

    @property
    def embedding(self) -> nn.Embedding:
        embedding: nn.Embedding = self.model.get_decoder().get_input_embeddings()
        return embedding

    def forward(self, tokens: Packed, memory: Packed) -> Tensor:
        output = self.decode(tokens.padded(), memory.padded(), memory.layout.mask, use_cache=False)
        return tokens.layout.pack(output.logits)

    def decode(self, tokens: Tensor, memory: Any, mask: Tensor, **caching: Any) -> Any:
        return self.model(
            decoder_input_ids=tokens,
            encoder_outputs=BaseModelOutput(last_hidden_state=memory),
            attention_mask=mask,
            **caching,
        )

    def start(self, memory: Packed) -> PretrainedCache:
        return PretrainedCache(self, memory)


class PretrainedCache:
    def __init__(self, decoder: PretrainedDecoder, memory: Packed) -> None:
        self._decoder = decoder
        self._memory, self._mask = memory.padded(), memory.layout.mask
        self._cache: Any = None

    def step(self, tokens: Tensor) -> Tensor:
        name = self._decoder.cache_argument
        output = self._decoder.decode(
            tokens.reshape(-1, 1), self._memory, self._mask, use_cache=True, **{name: self._cache}
        )
        self._cache = output[name]
        logits: Tensor = output.logits.view(*tokens.shape, -1)
        return logits

    def keep(self, parents: Tensor, sentences: Tensor | None) -> None:
        self._cache.reorder_cache(parents)
        self._memory, self._mask = self._memory[parents], self._mask[parents]
