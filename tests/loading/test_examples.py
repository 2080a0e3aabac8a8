"""The scripts in examples/ learn the demo's signs, in two processes that share each epoch."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from signdata.corpora import convert
from signdata.demo import write_phoenix2014t
from signdata.extraction import extract
from signdata.extraction.small_video import SmallVideo
from signdata.jobs import Engine

EXAMPLES = Path(__file__).parents[2] / "examples"
TRAIN, EPOCHS = 75, 16

# Runs an example, and then prints the samples of each step that had a weight.
_WATCHED = """
import json, os, runpy, sys, torch
del sys.argv[0]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
from recogniser import Recogniser
steps, forward = [], Recogniser.forward
def watched(self, **batch):
    if torch.is_grad_enabled():
        steps.append([] if batch["filler"] else batch["indices"].tolist())
    return forward(self, **batch)
Recogniser.forward = watched
runpy.run_path(sys.argv[0], run_name="__main__")
print("\\n" + json.dumps(steps))
"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_phoenix2014t(folder / "download", train=TRAIN, validation=12, video="mp4", frames=30)
    convert("phoenix2014t", [folder / "download"], folder / "set", engine=Engine(workers=1))
    extract(folder / "set", SmallVideo(24), engine=Engine(workers=1))
    return folder / "set"


@pytest.mark.parametrize("name", ["with_pytorch", "with_lightning", "with_hugging_face"])
def test_an_example_learns_and_sees_every_sample_once_an_epoch(demo, tmp_path, name):
    pytest.importorskip("lightning")
    script = EXAMPLES / f"{name}.py"
    assert len(script.read_text().splitlines()) < 60
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def start(rank):  # As torchrun does.
        settings = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "TORCHELASTIC_RUN_ID": "test"}
        settings |= {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2}
        settings |= {"GROUP_RANK": 0, "OMP_NUM_THREADS": 1, "CUDA_VISIBLE_DEVICES": ""}
        settings |= {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
        with (
            (tmp_path / f"{rank}.out").open("w") as out,
            (tmp_path / f"{rank}.err").open("w") as err,
        ):
            return subprocess.Popen(
                [sys.executable, "-c", _WATCHED, script, demo, "small_video", f"--epochs={EPOCHS}"],
                env=os.environ | {key: str(value) for key, value in settings.items()},
                cwd=tmp_path,
                stdout=out,
                stderr=err,
            )

    processes = [start(0), start(1)]
    try:
        for rank, process in enumerate(processes):
            assert process.wait(300) == 0, (tmp_path / f"{rank}.err").read_text()
    finally:
        for process in processes:
            process.kill()
    printed = [(tmp_path / f"{rank}.out").read_text() for rank in (0, 1)]
    assert int(re.search(r"(\d+) of 12 held-out", printed[0])[1]) >= 10

    first, second = (json.loads(text.splitlines()[-1]) for text in printed)
    steps, length = [a + b for a, b in zip(first, second, strict=True)], len(first) // EPOCHS
    epochs = [sum(steps[at : at + length], []) for at in range(0, len(steps), length)]  # noqa: RUF017
    assert [sorted(epoch) for epoch in epochs] == [list(range(TRAIN))] * EPOCHS
    assert len(set(map(tuple, epochs))) == EPOCHS
