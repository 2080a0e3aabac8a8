"""Rewrite the tables of docs/experiments.md from the recorded results."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import mean
from typing import Any

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parents[2] / "docs" / "experiments.md"

Results = Sequence[dict[str, Any]]
Rows = Iterator[list[str]]


def steps_to(bleu: float, curve: Sequence[Sequence[float]]) -> float | None:
    """Where the straight lines between validations first reach `bleu`."""
    for (before, low), (after, high) in pairwise([(0, 0), *curve]):
        if high >= bleu:
            return before + (after - before) * (bleu - low) / (high - low)
    return None


def _runs(experiment: str, name: str) -> Results:
    results = json.loads((RESULTS / f"{experiment}.json").read_bytes())["results"]
    return [each for each in results if each["name"] == name]


def _spread(values: Sequence[float], form: str = ".1f") -> str:
    return f"{mean(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def _bleu(runs: Results, split: str) -> str:
    return _spread([run[split]["bleu"][0] for run in runs])


def _steps(runs: Results, bleu: float) -> str:
    reached = [steps_to(bleu, run["validation_bleu_by_step"]) for run in runs]
    if steps := [round(each, -1) for each in reached if each is not None]:
        some = "" if len(steps) == len(runs) else f", in {len(steps)} of {len(runs)} seeds"
        return f"{round(mean(steps), -1):,.0f} ({min(steps):,.0f} to {max(steps):,.0f}){some}"
    return "not reached"


def _text() -> Rows:
    yield [
        "System",
        "Validation BLEU",
        "Test BLEU (95% interval)",
        "Test chrF",
        "Test BLEU, unseen sentences",
        "CPU minutes",
    ]

    def row(label: str, run: dict[str, Any], training: float) -> list[str]:
        test = run["test"]
        seconds = training + run["validation"]["cpu_seconds"] + test["cpu_seconds"]
        return [
            label,
            f"{run['validation']['bleu'][0]:.1f}",
            "{:.1f} ({:.1f} to {:.1f})".format(*test["bleu"]),
            f"{test['chrf'][0]:.1f}",
            f"{test['unseen_bleu']:.1f}",
            f"{seconds / 60:.1f}",
        ]

    for system in ("sem2text", "gloss2text"):
        for run in _runs(system, system):
            yield row(f"`{system}`, seed {run['seed']}", run, run["training"]["cpu_seconds"])
    members = _runs("gloss2text", "gloss2text")
    (ensemble,) = _runs("gloss2text", "gloss2text-ensemble")
    training = sum(run["training"]["cpu_seconds"] for run in members)
    yield row(f"`gloss2text`, the {len(members)} as an ensemble", ensemble, training)


def _supervision() -> Rows:
    yield ["Supervision", "Steps to BLEU 10", "Steps to BLEU 12", "Validation BLEU", "Test BLEU"]
    labels = {
        "none": "None",
        "gloss": "Gloss (CTC)",
        "sem": "SEM",
        "sem-unwhitened": "SEM, not whitened",
    }
    for name, label in labels.items():
        runs = _runs("supervision", name)
        yield [
            label,
            _steps(runs, 10),
            _steps(runs, 12),
            _bleu(runs, "validation"),
            _bleu(runs, "test"),
        ]


def _joined() -> Rows:
    yield ["System", "Handed on", "Whitened", "Validation BLEU", "Test BLEU"]
    for name, *labels in (
        ("pipeline", "`sign2sem2text`", "sequence", "yes"),
        ("multitask", "`sign2(sem+text)`", "sequence", "yes"),
        ("multitask-unwhitened", "`sign2(sem+text)`", "sequence", "no"),
        ("pipeline-vector", "`sign2sem2text`", "vector", "yes"),
        ("multitask-vector", "`sign2(sem+text)`", "vector", "yes"),
        ("multitask-vector-unwhitened", "`sign2(sem+text)`", "vector", "no"),
    ):
        runs = _runs("supervision", name)
        yield [*labels, _bleu(runs, "validation"), _bleu(runs, "test")]


def with_tables(page: str) -> str:
    """Each table stands below a comment that names it."""
    for name, rows in {"text": _text(), "supervision": _supervision(), "joined": _joined()}.items():
        header = next(rows)
        table = "".join(
            f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)
        )
        mark = f"<!-- generated: {name} -->\n"
        page = re.sub(rf"{mark}(\|.*\n)*", mark + table, page)
    return page


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text("utf-8")), "utf-8")
