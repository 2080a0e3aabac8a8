"""Runs each example in two processes, as torchrun does, and records the samples of their steps.

    python two_processes.py OUT ARGUMENT...

The processes are forked from this one, since importing takes longer than training.
"""

import json
import multiprocessing
import os
import runpy
import socket
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(script, rank, port, out, arguments):
    import torch
    from recogniser import Recogniser

    settings = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "TORCHELASTIC_RUN_ID": "test"}
    settings |= {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2}
    settings |= {"GROUP_RANK": 0, "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    os.environ |= {key: str(value) for key, value in settings.items()}
    steps, forward = [], Recogniser.forward

    def watched(self, **batch):
        if torch.is_grad_enabled():
            steps.append([] if batch["filler"] else batch["indices"].tolist())
        return forward(self, **batch)

    Recogniser.forward = watched
    with (out / f"{script.stem}.{rank}.txt").open("w") as sys.stdout:
        sys.argv = [str(script), *arguments]
        runpy.run_path(str(script), run_name="__main__")
        print("\n" + json.dumps(steps))


def main(out, *arguments):
    os.environ |= {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    sys.path[0] = str(EXAMPLES)
    scripts = sorted(EXAMPLES.glob("with_*.py"))
    for script in scripts:
        runpy.run_path(str(script))  # Only its imports.
    for script in scripts:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        start = multiprocessing.get_context("fork").Process
        pair = [start(target=run, args=(script, n, port, Path(out), arguments)) for n in (0, 1)]
        for process in pair:
            process.start()
        for process in pair:
            process.join(150)
        for process in pair:
            process.kill()
        if any(process.exitcode != 0 for process in pair):
            sys.exit(f"{script.name} failed.")


if __name__ == "__main__":
    main(*sys.argv[1:])
