"""The long commands, cut into many small tasks so that small inputs can be stopped midway.

`python -m tests.faults.commands ARGUMENT...` is `signdata ARGUMENT...` with those small tasks.
"""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]


def shrink_tasks(set_value=setattr):
    from signdata.conversion import join_samples, plan
    from signdata.corpora.reader import Role
    from signdata.extraction import pipeline
    from signdata.store import layout

    def shrunk(cuts):
        frames = (Role.POSE_FRAME, Role.VIDEO_FRAME)
        return {
            role: cut._replace(most_files=25 if role in frames else 3) for role, cut in cuts.items()
        }

    set_value(plan, "CUTS", shrunk(plan.CUTS))
    set_value(plan, "LINK_CUTS", shrunk(plan.LINK_CUTS))
    set_value(join_samples, "SHARD_ROWS", 3)
    set_value(layout, "SHARD_BYTES", 60_000)
    set_value(pipeline, "_CPU_TASK_FRAMES", 20)


def start(arguments, **options):
    """Returns once the command has done its imports and begins to work."""
    process = subprocess.Popen(
        [sys.executable, "-m", "tests.faults.commands", *map(str, arguments)],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )
    assert process.stdout.readline() == "ready\n", process.communicate()
    return process


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def differences(folder, expected):
    found = contents(folder)
    return sorted(name for name in found | expected if found.get(name) != expected.get(name))


def finished_files(folder):
    """What has a receipt, and what would change were it written again."""
    stamps = {}
    for receipt in folder.glob(".work/receipts/*.jsonl"):
        heading, newline, result = receipt.read_bytes().partition(b"\n")
        for file in json.loads(heading)["files"] if newline and result else ():
            if (path := folder / file["path"]).exists():
                stamps[path] = (path.stat().st_ino, path.stat().st_mtime_ns)
    return stamps


def rewritten(stamps):
    return [
        path
        for path, stamp in stamps.items()
        if path.exists() and (path.stat().st_ino, path.stat().st_mtime_ns) != stamp
    ]


@dataclass
class Command:
    arguments: list
    dataset: Path
    out: Path
    """The folder that it writes: the data set, or a stream of it."""
    expected: dict
    """What one undisturbed run in one process leaves there."""


if __name__ == "__main__":
    import signal

    from signdata_cli.app import main

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    from signdata import startup

    startup.take_process()
    shrink_tasks()
    print("ready", flush=True)
    main()
