"""Training runs side by side, each in a process of its own, with what they cost and scored."""

import json
import multiprocessing
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from signdata import atomic
from signdata.translation import Translator, evaluate, train

Result = dict[str, Any]


@dataclass(frozen=True)
class Bench:
    """Finished runs and scores stay in `folder`, so a repeated command does only what is left."""

    folder: Path
    splits: Sequence[str]
    processes: int
    threads: int

    @property
    def dataset(self) -> Path:
        return self.folder / "phoenix2014t"

    def each(self, trials: Sequence["Trial"]) -> Iterator[Result]:
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(self.processes, spawn) as pool:
            for future in as_completed([pool.submit(self.take, trial) for trial in trials]):
                yield future.result()

    def take(self, trial: "Trial") -> Result:
        torch.set_num_threads(self.threads)
        out, config = self.folder / trial.key, {**trial.settings, "seed": trial.seed}
        with _measured(self.folder / f"{trial.key}-training.json") as training:
            run = train(self.dataset, out, config=config)
        curve = [
            [entry.step, round(entry.scores["bleu"], 2)]
            for entry in run.history
            if entry.stage == run.history[-1].stage
        ]
        return {
            "name": trial.name,
            "seed": trial.seed,
            "threads": self.threads,
            "training": training,
            "validation_bleu_by_step": curve,
            **self.score(trial.key, Translator(run)),
        }

    def score(self, key: str, translator: Translator) -> Result:
        result: Result = {"beams": translator.beams, "length_penalty": translator.length_penalty}
        for split in self.splits:
            with _measured(self.folder / f"{key}-{split}.json") as scored:
                if not scored:
                    found = evaluate(translator, self.dataset, split, out=self.folder / key / split)
                    for name in ("bleu", "chrf"):
                        score = found.scores[name]
                        scored[name] = [score.score, score.low, score.high]
                        scored[f"{name}_signature"] = score.signature
                    scored["unseen_bleu"] = found.unseen and found.unseen["bleu"].score
                    scored["floor_bleu"] = found.floor and found.floor["bleu"].score
                    scored["data"] = str(found.scores.data)
            result[split] = scored
        return result


@dataclass(frozen=True)
class Trial:
    name: str
    settings: dict[str, Any] = field(default_factory=dict)
    """What differs from the `small` preset."""
    seed: int = 0

    @property
    def key(self) -> str:
        return f"{self.name}-{self.seed}"


@contextmanager
def _measured(file: Path) -> Iterator[Result]:
    """Keep a result with its time, or hand back the one kept before."""
    if file.exists():
        yield json.loads(file.read_bytes())
        return
    result: Result = {}
    cpu, wall = time.process_time(), time.perf_counter()
    yield result
    result["cpu_seconds"] = round(time.process_time() - cpu)
    result["wall_seconds"] = round(time.perf_counter() - wall)
    atomic.write_text(file, json.dumps(result))
