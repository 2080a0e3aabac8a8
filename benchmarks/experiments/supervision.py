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

# No run stops early, so that all see the same batches under the same schedule.
_DIRECT = {"batch_size": 64, "steps": 2400, "validate_every": 150, "patience": 100}
_JOINED = {
    "batch_size": 64,
    "validate_every": 500,
    "sign2sem": {"steps": 500},
    "sem2text": {"steps": 1000},
    "translation": {"steps": 1500},
}


def _direct(supervise: str, **sem: object) -> dict[str, Any]:
    return {"system": "sign2text", "supervise": supervise, "training": _DIRECT, "sem": sem}


def _joined(system: str, memory: str, whiten: bool) -> dict[str, Any]:
    return {"system": system, "training": _JOINED, "sem": {"memory": memory, "whiten": whiten}}


ARMS = {
    "gloss": _direct("gloss"),
    "none": _direct("none"),
    "sem": _direct("sem", whiten=True),
    "pipeline": _joined("sign2sem2text", "sequence", whiten=True),
    "multitask": _joined("sign2(sem+text)", "sequence", whiten=True),
    "multitask-unwhitened": _joined("sign2(sem+text)", "sequence", whiten=False),
    "sem-unwhitened": _direct("sem", whiten=False),
    "multitask-vector": _joined("sign2(sem+text)", "vector", whiten=True),
    "multitask-vector-unwhitened": _joined("sign2(sem+text)", "vector", whiten=False),
    "pipeline-vector": _joined("sign2sem2text", "vector", whiten=True),
}


def supervision(bench: Bench) -> Iterator[Result]:
    yield _simulate(bench)
    cache = bench.folder / CACHE_FILE
    texts = signdata.open(bench.dataset).column("text").to_pylist()
    teacher = Teacher(Sem().teacher, cache, torch.device("cpu"))
    teacher.learn((normalise(text, lowercase=True) for text in texts), keep=True)
    trials = []
    for name, arm in ARMS.items():
        # The runs themselves fill the cores, so none gets processes to prepare its batches.
        settings = {**arm, "sem": {**arm["sem"], "cache": cache}, "machine": {"workers": 0}}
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
