"""The validation history as JSON lines, for TensorBoard, and as a picture."""

from __future__ import annotations

import logging
import shutil
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from signdata import atomic
from signdata.translation.run import HISTORY_FILE, Validation

log = logging.getLogger(__name__)


class Curves:
    """All three follow the checkpoint's history, so a resumed run shows no step twice."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._written = 0
        shutil.rmtree(folder / "tensorboard", ignore_errors=True)
        self._events = SummaryWriter(folder / "tensorboard")
        weakref.finalize(self, self._events.close)

    def update(self, history: Sequence[Validation]) -> None:
        lines = "".join(entry.model_dump_json() + "\n" for entry in history)
        atomic.write_text(self._folder / HISTORY_FILE, lines)
        for entry in history[self._written :]:
            for name, value in _series(entry):
                self._events.add_scalar(f"{entry.stage}/{name}", value, entry.step, entry.seconds)
        self._events.flush()
        self._written = len(history)

    def plot(self, history: Sequence[Validation]) -> None:
        from matplotlib.figure import Figure

        stages = list(dict.fromkeys(entry.stage for entry in history))
        figure = Figure(figsize=(4.8 * len(stages), 6))
        figure.subplots_adjust(left=0.12 / len(stages), right=0.98, top=0.94, bottom=0.08)
        columns = figure.subplots(2, len(stages), sharex="col", squeeze=False).T
        for stage, (above, below) in zip(stages, columns, strict=True):
            entries = [entry for entry in history if entry.stage == stage]
            steps = [entry.step for entry in entries]
            values = [dict(_series(entry)) for entry in entries]
            for name in values[0]:
                if name != "learning_rate":
                    axes = above if name.endswith("loss") else below
                    axes.plot(steps, [each.get(name) for each in values], ".-", label=name)
            kept = [entry.step for entry in entries if entry.best][-1]
            below.axvline(kept, color="grey", linestyle=":", label="kept")
            above.set(title=stage, ylim=(0, None))
            below.set(xlabel="step")
            for axes in (above, below):
                axes.legend(fontsize="small")
        with atomic.replacing(self._folder / "curves.png") as temporary:
            figure.savefig(temporary, format="png")


def _series(entry: Validation) -> Iterator[tuple[str, float]]:
    yield "learning_rate", entry.learning_rate
    yield from ((f"training_{name}_loss", loss) for name, loss in entry.training_losses.items())
    yield from ((f"validation_{name}_loss", loss) for name, loss in entry.losses.items())
    yield from entry.scores.items()


def announce(entry: Validation) -> None:
    losses = ", ".join(f"{name} loss {loss:.3f}" for name, loss in entry.losses.items())
    scores = ", ".join(f"{name} {score:.2f}" for name, score in entry.scores.items())
    mark = " (best)" if entry.best else ""
    log.info("%s, step %s: %s, %s%s", entry.stage, f"{entry.step:,}", losses, scores, mark)
