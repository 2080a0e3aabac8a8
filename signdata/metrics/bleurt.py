"""BLEURT-20 (Pu et al. 2021) on transformers' RemBERT, whose shape it has.

Reads checkpoints in the layout of `lucadiliello/BLEURT-20` and its distilled forms.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import snapshot_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from sentencepiece import SentencePieceProcessor
from transformers import RemBertConfig, RemBertForSequenceClassification

from signdata.errors import SigndataError
from signdata.metrics.measures import Floats, Rows
from signdata.progress import track

_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_SHAPE = (
    "vocab_size",
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "intermediate_size",
    "hidden_act",
    "max_position_embeddings",
    "type_vocab_size",
    "layer_norm_eps",
)
_PAIRS_AT_ONCE = 16


class Bleurt:
    def __init__(self, checkpoint: str) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        folder = _locate(checkpoint)
        try:
            self.pieces = SentencePieceProcessor(model_file=str(folder / "spm.model"))
            self.model = _load_model(folder).to(self.device).eval()
        except (
            OSError,
            KeyError,
            ValueError,
            RuntimeError,
            SafetensorError,
            pickle.UnpicklingError,
        ) as error:
            raise SigndataError(
                f"{checkpoint} is not a BLEURT-20 checkpoint, which holds config.json, spm.model "
                f"and {' or '.join(_WEIGHTS)}: {error}"
            ) from error
        self.start, self.separator = self.pieces.piece_to_id(["[CLS]", "[SEP]"])
        if self.pieces.unk_id() in (self.start, self.separator):
            raise SigndataError(f"The spm.model of {checkpoint} lacks BLEURT's [CLS] and [SEP].")
        self.room = min(512, self.model.config.max_position_embeddings) - 3

    def statistics(self, rows: Rows) -> Floats:
        """Each row's score against its best reference, and whether it has one."""
        scores = self.score_pairs(list(rows.pairs()))
        counted = np.array([any(references) for references in rows.references])
        return np.column_stack([scores[rows.best(scores)] * counted, counted])

    @torch.inference_mode()
    def score_pairs(self, pairs: list[tuple[str, str]]) -> Floats:
        encoded = [self._encode(hypothesis, reference) for hypothesis, reference in pairs]
        by_length = sorted(range(len(pairs)), key=lambda pair: len(encoded[pair][0]))
        scores = np.empty(len(pairs))
        with track("BLEURT", total=len(pairs), unit="sentences") as advance:
            for first in range(0, len(pairs), _PAIRS_AT_ONCE):
                batch = by_length[first : first + _PAIRS_AT_ONCE]
                tokens, segments = zip(*(encoded[pair] for pair in batch), strict=True)
                logits = self.model(
                    input_ids=self._padded(tokens),
                    token_type_ids=self._padded(segments),
                    attention_mask=self._padded(tuple([1] * len(row) for row in tokens)),
                ).logits
                scores[batch] = logits[:, 0].cpu().numpy()
                advance(len(batch))
        return scores

    def _encode(self, hypothesis: str, reference: str) -> tuple[list[int], list[int]]:
        first, second = self.pieces.encode(reference), self.pieces.encode(hypothesis)
        while len(first) + len(second) > self.room:
            (first if len(first) > len(second) else second).pop()
        tokens = [self.start, *first, self.separator, *second, self.separator]
        return tokens, [0] * (len(first) + 2) + [1] * (len(second) + 1)

    def _padded(self, rows: tuple[list[int], ...]) -> torch.Tensor:
        longest = max(map(len, rows))
        return torch.tensor([row + [0] * (longest - len(row)) for row in rows], device=self.device)


def _locate(checkpoint: str) -> Path:
    if (folder := Path(checkpoint).expanduser()).is_dir():
        return folder
    try:
        files = ["config.json", "spm.model", *_WEIGHTS]
        return Path(snapshot_download(checkpoint, allow_patterns=files))
    except Exception as error:  # the Hub's client raises errors of several libraries
        raise SigndataError(
            f"The BLEURT checkpoint {checkpoint} is not a folder and could not be downloaded. "
            f"Download it elsewhere and give its folder with --bleurt. ({error})"
        ) from error


def _load_model(folder: Path) -> RemBertForSequenceClassification:
    stored = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    shape = {name: stored[name] for name in _SHAPE}
    config = RemBertConfig(**shape, input_embedding_size=stored["embedding_size"])
    config.num_labels = 1
    safe, pickled = (folder / name for name in _WEIGHTS)
    weights = load_file(safe) if safe.exists() else torch.load(pickled, "cpu", weights_only=True)
    with torch.device("meta"):  # random values for 579 million weights would only be overwritten
        model = RemBertForSequenceClassification(config)
    model.load_state_dict(
        {
            name.replace("bleurt.", "rembert.").replace(
                "embedding_projection", "embedding_hidden_mapping_in"
            ): tensor.float()
            for name, tensor in weights.items()
            if not name.endswith("position_ids")
        },
        assign=True,
    )
    positions = torch.arange(config.max_position_embeddings)[None]
    model.get_submodule("rembert.embeddings").register_buffer("position_ids", positions, False)
    return model
