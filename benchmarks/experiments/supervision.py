"""Does SEM supervision help? The paper's Appendix D and Table 1, on simulated features."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import torch

import signdata
from benchmarks.experiments.simulation import NAME, Simulation
from benchmarks.experiments.trials import Bench, Result, Trial
from signdata import atomic
from signdata.translation.config import Sem
from signdata.translation.teacher import CACHE_FILE, Teacher
from signdata.translation.vocabulary import normalise

SEEDS = 3

# Smaller and shorter than the `small` preset: a run takes about a minute of one core.
_REDUCED = {
    "model": {
        "width": 128,
        "heads": 2,
        "feed_forward": 256,
        "encoder_layers": 1,
        "decoder_layers": 1,
        "dropout": 0,
    },
    "text": {"tokens": "words", "vocabulary_size": 1000},
    "input": {"stretch": 0},
    "machine": {"workers": 0},
}
_DIRECT = {"learning_rate": 5e-3, "steps": 1500, "validate_every": 150}
_JOINED = {
    "batch_size": 32,
    "learning_rate": 5e-3,
    "validate_every": 500,
    "sign2sem": {"steps": 300},
    "sem2text": {"steps": 500},
    "translation": {"steps": 1000, "learning_rate": 2.5e-3},
}


def _direct(supervise: str, whiten: bool = True) -> dict[str, Any]:
    sem = {"whiten": whiten}
    return {"system": "sign2text", "supervise": supervise, "training": _DIRECT, "sem": sem}


def _joined(system: str, memory: str = "sequence", whiten: bool = True) -> dict[str, Any]:
    sem = {"encoder_layers": 1, "memory": memory, "whiten": whiten}
    return {"system": system, "training": _JOINED, "sem": sem}


ARMS = {
    "none": _direct("none"),
    "gloss": _direct("gloss"),
    "sem": _direct("sem"),
    "pipeline": _joined("sign2sem2text"),
    "multitask": _joined("sign2(sem+text)"),
    "multitask-unwhitened": _joined("sign2(sem+text)", whiten=False),
    "sem-unwhitened": _direct("sem", whiten=False),
    "multitask-vector": _joined("sign2(sem+text)", "vector"),
    "multitask-vector-unwhitened": _joined("sign2(sem+text)", "vector", whiten=False),
    "pipeline-vector": _joined("sign2sem2text", "vector"),
}


def supervision(bench: Bench) -> Iterator[Result]:
    yield _simulate(bench)
    cache = bench.folder / CACHE_FILE
    texts = signdata.open(bench.dataset).column("text").to_pylist()
    teacher = Teacher(Sem().teacher, cache, torch.device("cpu"))
    teacher.learn((normalise(text, lowercase=True) for text in texts), keep=True)
    trials = []
    for name, arm in ARMS.items():
        settings = {**_REDUCED, **arm, "sem": {**arm["sem"], "cache": cache}}
        trials += [Trial(name, settings, seed) for seed in range(SEEDS)]
    yield from bench.each(trials)


def _simulate(bench: Bench) -> Result:
    file = bench.folder / f"{NAME}.json"
    if not file.exists():
        simulation = Simulation()
        share = simulation.write(bench.dataset)
        described = {"name": NAME, **asdict(simulation), "recognisable_frames": share}
        atomic.write_text(file, json.dumps(described))
    return dict(json.loads(file.read_bytes()))
