"""Writes docs/performance.md from the recorded figures and each benchmark's docstring."""

import ast
import json
from pathlib import Path

from benchmarks.harness import RESULTS, Figure

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"

AREAS = {
    "convert": "Converting",
    "updating": "Updating, and long recordings",
    "scale": "At full size",
    "store": "Selecting, reading and copying",
    "features": "Features on a CPU",
    "features_gpu": "Features on a GPU",
    "keypoints": "Keypoints",
    "video": "Video and imported features",
    "loading": "Batches and transforms",
    "loading_video": "Batches of video",
    "training": "Training and search on a CPU",
    "training_gpu": "Training and search on a GPU",
    "translating": "Translating and evaluating",
    "scoring": "Scores, audits and splits",
    "viewer": "Viewing",
    "study": "Analysing a rating study",
    "export": "Exporting",
    "plumbing": "Zip archives, tables and start-up",
}

INTRODUCTION = """\
# Performance

Each row sets signdata beside a baseline, measured in the same run on the same input. A ratio above
1 is in signdata's favour. Where the baseline does only a part of the work, such as decompressing,
or is a smaller input, a ratio near 1 is the aim. The CPU figures come from a shared virtual
machine, on which a ratio can move by a third from one run to the next, and by more where the disk
sets the pace. The GPU figures are from one run of 0.1.0. Those at full size, and for CPU features,
video, translating and exporting, were measured on 0.2.0.

```console
$ make benchmarks                          # about 45 minutes on two cores; rewrites this page
$ .venv/bin/python -m benchmarks convert   # one area
```

Some areas read real files from the folder that `SIGNDATA_REAL_DATA` names. Without a GPU, the GPU
areas keep their recorded figures. Translation quality is in [Experiments](experiments.md).
"""


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _row(figure: Figure) -> str:
    cells = (
        figure.work,
        f"{_number(figure.ours)} {figure.unit}",
        f"{_number(figure.baseline)} {figure.unit}, {figure.baseline_name}",
        f"**{_number(figure.ratio)}**",
        figure.target,
    )
    return f"| {' | '.join(cells)} |"


def _section(area: str) -> str:
    method = ast.get_docstring(ast.parse((HERE / f"{area}.py").read_text(encoding="utf-8")))
    heading = f"## {AREAS[area]}\n\n{method}\n\n"
    if not (path := RESULTS / f"{area}.json").exists():
        return heading + "Not measured yet.\n"
    result = json.loads(path.read_text(encoding="utf-8"))
    lines = [
        "| Work | signdata | Baseline | Ratio | Target |",
        "|---|--:|---|--:|---|",
        *(_row(Figure(**figure)) for figure in result["figures"]),
        f"\n`python -m benchmarks {area}`, on {result['machine']}.\n",
    ]
    return heading + "\n".join(lines)


def render() -> str:
    return "\n".join([INTRODUCTION, *map(_section, AREAS)])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
