"""Ways to stop training. `python -m tests.translation.interruptions` kills it 25 times."""

import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from signdata import progress
from signdata.translation import Run, train
from tests.translation.task import tiny, write_task


def interrupt(after_steps, *arguments, **options):
    """Train, and press Ctrl-C as the given step ends."""
    left = after_steps

    @contextmanager
    def display(description, total, unit):
        def advance(amount):
            nonlocal left
            left -= unit == "steps"
            if not left:
                raise KeyboardInterrupt

        yield advance

    token = progress.display.set(display)
    try:
        with pytest.raises(KeyboardInterrupt):
            train(*arguments, **options)
    finally:
        progress.display.reset(token)


def outcome(run):
    """All that a run consists of, but for the clock."""
    paths = (str(path.relative_to(run.path)) for path in run.path.rglob("*"))
    files = sorted(path.partition("tfevents")[0] for path in paths)  # the time follows
    history = [entry.model_dump(exclude={"seconds"}) for entry in run.history]
    weights = (run.path / "model.safetensors").read_bytes()
    return files, history, weights, run.record.model_dump(exclude={"config": {"machine"}})


def kill_repeatedly(data, scratch, kills, seed=0, system="sign2text", **settings):
    """SIGKILL `signdata train` at seeded moments; each run must end as an unbroken one does."""
    rng = random.Random(seed)
    config = scratch / "config.json"
    chosen = tiny(
        model={"dropout": 0.1},
        training={"steps": 40, "validate_every": 10},
        machine={"device": "cpu", "checkpoint_seconds": 0},
        **settings,
    )
    config.write_text(json.dumps(chosen))

    def start(out):
        command = ["train", data, "-o", out, "--system", system, "--config", config]
        process = subprocess.Popen(
            [sys.executable, "-m", "signdata_cli", *map(str, command)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        process.stderr.readline()  # the imports are over, and nothing is written yet
        return process

    def finish(process):
        errors = process.communicate()[1]
        assert process.returncode == 0, errors

    whole = start(scratch / "whole")
    started = time.monotonic()
    finish(whole)
    span, expected = time.monotonic() - started, outcome(Run(scratch / "whole"))

    killed = runs = 0
    while killed < kills:
        runs += 1
        out = scratch / f"killed{runs}"
        for _ in range(min(3, kills - killed)):
            process = start(out)
            time.sleep(span * rng.random() ** 1.5)
            process.kill()
            errors = process.communicate()[1]
            if process.returncode != -signal.SIGKILL:
                assert process.returncode == 0, errors
                span *= 0.8
                break
            killed += 1
        finish(start(out))
        assert outcome(Run(out)) == expected
    return runs


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        data, sem = write_task(scratch / "data"), {"cache": str(scratch / "teacher.safetensors")}
        train(data, scratch / "first", system="sem2text", config=tiny(sem=sem))
        runs = kill_repeatedly(data, scratch, 25, system="sign2(sem+text)", sem=sem)
        print(f"25 kills over {runs} runs, each of which ended as the unbroken one did")
