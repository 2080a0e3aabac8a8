"""`sign2gloss`, `text2gloss` and `text2tiers` as a plain script, which imports none of signdata.

It takes `RUN INPUT`: a text file, or an `.npz` of features. For each input it prints a line of JSON
with the id, the token numbers and, from a decoder, their log-probability.
"""

import json
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

BATCH_SIZE = 32
PAD, UNKNOWN = 0, 1
LEAST_CHANCE = 1e-4  # of a gloss in a frame, for CTC's search to try it

Input = TypeVar("Input", bound=Sized)
Found = tuple[list[int], float | None]


class Transformer:
    def __init__(self, run: Path) -> None:
        self.weights = load_file(run / "model.safetensors")
        self.record = json.loads((run / "run.json").read_bytes())
        self.shape = self.record["config"]["model"]
        self.beams = self.record["config"]["search"]["beams"]
        width = self.shape["width"]
        angles = torch.arange(1024)[:, None] * 1e4 ** (-torch.arange(0, width, 2) / width)
        self.positions = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)

    def of(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def linear(self, name: str, states: Tensor) -> Tensor:
        return functional.linear(states, *self.of(name))

    def norm(self, name: str, states: Tensor) -> Tensor:
        return functional.layer_norm(states, states.shape[-1:], *self.of(name))

    def heads(self, name: str, states: Tensor) -> Tensor:
        """A layer's output, as (parts, batch, heads, time, size)."""
        size = self.shape["width"] // self.shape["heads"]
        parts = self.linear(name, states).view(*states.shape[:2], -1, self.shape["heads"], size)
        return parts.permute(2, 0, 3, 1, 4)

    def attend(self, name: str, *parts: Tensor, causal: bool = False) -> Tensor:
        query, key, value, *mask = parts
        seen = mask[0][:, None, None] if mask else None
        mixed = functional.scaled_dot_product_attention(query, key, value, seen, is_causal=causal)
        return self.linear(f"{name}.output", mixed.transpose(1, 2).flatten(2))

    def feed_forward(self, name: str, states: Tensor) -> Tensor:
        hidden = self.linear(f"{name}.widen", self.norm(f"{name}.norm", states)).relu_()
        return states + self.linear(f"{name}.narrow", hidden)

    def embed(self, table: str, tokens: Tensor) -> Tensor:
        return self.weights[f"{table}.weight"][tokens] * math.sqrt(self.shape["width"])

    def encode(self, states: Tensor, mask: Tensor) -> Tensor:
        states = states + self.positions[: states.shape[1]]
        for depth in range(self.shape["encoder_layers"]):
            name = f"encoder.attention.{depth}"
            parts = self.heads(f"{name}.project", self.norm(f"{name}.norm", states))
            states = states + self.attend(name, *parts, mask)
            states = self.feed_forward(f"encoder.feed_forward.{depth}", states)
        return self.norm("encoder.norm", states)

    def read(self, table: str, tokens: Tensor, mask: Tensor) -> list[Tensor]:
        """Each decoder layer's keys and values of the input."""
        memory = self.encode(self.embed(table, tokens), mask)
        depths = range(self.shape["decoder_layers"])
        return [self.heads(f"decoder.stack.{n}.cross.key_value", memory) for n in depths]

    def decode(
        self, table: str, tokens: Tensor, memory: list[Tensor], mask: Tensor, past: list[Tensor]
    ) -> Tensor:
        """Log-probabilities. `past` holds the earlier tokens' keys and values, and is extended."""
        first = past[0].shape[3] if past else 0
        states = self.embed(table, tokens) + self.positions[first : first + tokens.shape[1]]
        for depth, keys_values in enumerate(memory):
            own, cross = (f"decoder.stack.{depth}.{part}" for part in ("own", "cross"))
            parts = self.heads(f"{own}.project", self.norm(f"{own}.norm", states))
            past[depth : depth + 1] = [
                torch.cat([past[depth], parts[1:]], 3) if first else parts[1:]
            ]
            states = states + self.attend(own, parts[0], *past[depth], causal=not first)
            query = self.heads(f"{cross}.query", self.norm(f"{cross}.norm", states))[0]
            states = states + self.attend(cross, query, *keys_values, mask)
            states = self.feed_forward(f"decoder.stack.{depth}.feed_forward", states)
        logits = self.norm("decoder.norm", states) @ self.weights[f"{table}.weight"].T
        return logits.log_softmax(-1)


def padded(rows: Sequence[Any]) -> tuple[Tensor, Tensor]:
    grid = pad_sequence([torch.as_tensor(row) for row in rows], batch_first=True)
    return grid, torch.arange(grid.shape[1]) < torch.tensor([*map(len, rows)])[:, None]


def write(model: Transformer, sentences: list[list[int]]) -> Iterator[Found]:
    """Beam search with a key/value cache, and then the run's choice among the beams."""
    record, beams, end = model.record, model.beams, model.record["sizes"]["vocabulary"] - 1
    backwards = [n for n, name in enumerate(record["tier_tokens"], 2) if name[:2] in ("+-", "~-")]
    source, mask = padded(sentences)
    memory = [each.repeat_interleave(beams, 1) for each in model.read("embedding", source, mask)]
    mask = mask.repeat_interleave(beams, 0)
    tokens, past = torch.full((len(mask), 1), PAD), list[Tensor]()
    scores = torch.full((len(source), beams), -torch.inf).index_fill_(1, torch.tensor(0), 0)
    while tokens.shape[1] <= record["longest_output"] and not (over := tokens[:, -1] == end).all():
        following = model.decode("decoder.embedding", tokens[:, -1:], memory, mask, past)[:, 0]
        following[:, [PAD, UNKNOWN, *backwards]] = following[over] = -torch.inf
        following[over, end] = 0
        scores, chosen = (scores.view(-1, 1) + following).view(len(source), -1).topk(beams)
        parents = (chosen // (end + 1) + beams * torch.arange(len(source))[:, None]).flatten()
        tokens = torch.cat([tokens[parents], chosen.view(-1, 1) % (end + 1)], 1)
        past = [each.index_select(1, parents) for each in past]

    for sentence, rows, own in zip(sentences, tokens.split(beams), scores, strict=True):
        real, merits = rows != end, own
        if model.shape["reverse"]:
            labels = torch.tensor([PAD, *sentence, PAD]).expand(beams, -1)
            memory = model.read("decoder.embedding", rows, real)
            back = model.decode("embedding", labels[:, :-1], memory, real, [])
            merits = own + record["fusion"] * back.gather(2, labels[:, 1:, None]).sum((1, 2))
        merits = merits / ((5 + real.sum(1)) / 6) ** record["length_penalty"]
        written = [[token for token in row[1:] if token != end] for row in rows.tolist()]
        winner = consensus(written, merits) if record["consensus"] else int(merits.argmax())
        yield written[winner], float(own[winner])


def consensus(rows: list[list[int]], merits: Tensor) -> int:
    """The row with the most expected n-gram matches, at a price of 0.4 a token."""
    expected: dict[object, float] = defaultdict(float)
    grams = []
    for row, chance in zip(rows, merits.double().softmax(0).tolist(), strict=True):
        counts = Counter(
            tuple(row[n : n + k]) for k in range(1, 5) for n in range(len(row) - k + 1)
        )
        grams.append([(gram, n) for gram, count in counts.items() for n in range(count)])
        for gram in grams[-1]:
            expected[gram] += chance
    pairs = zip(rows, grams, strict=True)
    return int(np.argmax([sum(expected[g] for g in own) - 0.4 * len(row) for row, own in pairs]))


def recognise(model: Transformer, bigrams: Any, samples: list[NDArray[Any]]) -> Iterator[Found]:
    weights = model.weights

    def activated(name: str, states: Tensor) -> Tensor:
        statistics = weights[f"{name}.norm.mean"], weights[f"{name}.norm.variance"]
        return functional.batch_norm(states, *statistics, *model.of(f"{name}.norm")).relu_()

    frames, mask = padded(samples)
    frames = (frames - weights["embedding.mean"]) / weights["embedding.deviation"] * mask[..., None]
    centred = frames - frames.sum(1, keepdim=True) / mask.sum(1)[:, None, None]
    change = frames.diff(dim=1, prepend=frames[:, :1])
    frames = torch.cat([frames, centred, 3 * change.abs().sqrt() * change.sign()], -1)
    states = activated("embedding", model.linear("embedding.project", frames).mT)
    for depth in range(model.shape["convolutions"]):
        name = f"embedding.convolutions.{depth}"
        stride = 2 if depth < model.record["sizes"]["halvings"] else 1
        weight, bias = model.of(f"{name}.project")
        kernel = weight.unflatten(1, (5, -1)).mT
        states = activated(name, functional.conv1d(states * mask[:, None], kernel, bias, stride, 2))
        mask = mask[:, ::stride]
    chances = model.linear("gloss_head", model.encode(states.mT, mask)).softmax(-1).numpy()
    for own, length in zip(chances, mask.sum(1).tolist(), strict=True):
        yield prefix_search(own[:length], bigrams, model.beams), None


def bigram_weights(model: Transformer) -> NDArray[np.float64]:
    """Kneser-Ney chances over their mean in training, to the power of the run's fusion."""
    first, second, seen = model.weights["bigrams.pairs"].numpy().T
    counts = np.zeros([model.record["sizes"]["vocabulary"]] * 2)
    counts[first, second] = seen
    rarely, totals = (counts > 0).sum(0) + 0.75, counts.sum(1, keepdims=True).clip(1)
    kept = (counts - 0.75).clip(0) / totals
    logs = np.log(kept + (1 - kept.sum(1, keepdims=True)) * rarely / rarely.sum())
    logs = (logs - np.average(logs[first, second], weights=seen)).clip(-15)
    return np.asarray(np.exp(model.record["fusion"] * logs))


def prefix_search(chances: NDArray[Any], bigrams: NDArray[Any], beams: int) -> list[int]:
    """CTC's usual search. A prefix has two weights: with the last frame on a blank, and not."""
    kept: list[tuple[tuple[int, ...], list[float]]] = [((PAD,), [1.0, 0.0])]
    for frame in chances:
        likely = np.flatnonzero(frame > LEAST_CHANCE)
        following: dict[tuple[int, ...], list[float]] = defaultdict(lambda: [0.0, 0.0])
        for token, chance in zip(likely.tolist(), frame[likely].tolist(), strict=True):
            for prefix, (blank, gloss) in kept:
                if token == PAD:
                    following[prefix][0] += (blank + gloss) * chance
                    continue
                if repeats := token == prefix[-1]:
                    following[prefix][1] += gloss * chance
                ready = blank if repeats else blank + gloss
                following[*prefix, token][1] += ready * chance * bigrams.item(prefix[-1], token)
        kept = sorted(following.items(), key=lambda item: -sum(item[1]))[:beams]
    return [*max(kept, key=lambda item: sum(item[1]) * bigrams[item[0][-1], -1])[0][1:]]


def in_batches(inputs: Mapping[str, Input], work: Callable[[list[Input]], Iterator[Found]]) -> None:
    by_length = sorted(inputs, key=lambda id: len(inputs[id]))
    for first in range(0, len(by_length), BATCH_SIZE):
        ids = by_length[first : first + BATCH_SIZE]
        for id, found in zip(ids, work([inputs[id] for id in ids]), strict=True):
            print(json.dumps([id, *found]))


def main(run: Path, source: Path) -> None:
    model = Transformer(run)
    if source.suffix == ".npz":
        bigrams = bigram_weights(model)
        in_batches(dict(np.load(source)), lambda samples: recognise(model, bigrams, samples))
        return
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(str(run / "vocabulary.model"))
    start = pieces.piece_to_id(f"<2{model.record['languages'][0]}>")
    rows = pieces.encode(source.read_text(encoding="utf-8").lower().splitlines())
    sentences = {str(number): [start, *row] for number, row in enumerate(rows, 1)}
    in_batches(sentences, lambda batch: write(model, batch))


if __name__ == "__main__":
    with torch.inference_mode():
        main(*map(Path, sys.argv[1:]))
