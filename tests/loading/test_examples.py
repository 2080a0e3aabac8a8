"""The scripts in examples/ learn the demo's signs, in two processes that share each epoch."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec
from itertools import chain

import pytest

from signdata.corpora import convert
from signdata.demo import write_phoenix2014t
from signdata.extraction import extract
from signdata.extraction.small_video import SmallVideo
from signdata.jobs import Engine
from tests.loading import two_processes

TRAIN, EPOCHS = 75, 16


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """The folder with what each process of each example printed."""
    if not find_spec("lightning"):  # Only the other process needs to import it.
        pytest.skip("needs lightning")
    folder = tmp_path_factory.mktemp("demo")
    write_phoenix2014t(folder / "download", train=TRAIN, validation=12, video="mp4", frames=30)
    convert("phoenix2014t", [folder / "download"], folder / "set", engine=Engine(workers=1))
    extract(folder / "set", SmallVideo(24), engine=Engine(workers=1))
    arguments = [folder, folder / "set", "small_video", f"--epochs={EPOCHS}"]
    subprocess.run([sys.executable, two_processes.__file__, *arguments], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("name", ["with_pytorch", "with_lightning", "with_hugging_face"])
def test_an_example_learns_and_sees_every_sample_once_an_epoch(printed, name):
    assert len((two_processes.EXAMPLES / f"{name}.py").read_text().splitlines()) < 60
    texts = [(printed / f"{name}.{rank}.txt").read_text() for rank in (0, 1)]
    assert int(re.search(r"(\d+) of 12 held-out", texts[0])[1]) >= 10

    first, second = (json.loads(text.splitlines()[-1]) for text in texts)
    steps, length = [a + b for a, b in zip(first, second, strict=True)], len(first) // EPOCHS
    epochs = [tuple(chain(*steps[at : at + length])) for at in range(0, len(steps), length)]
    assert [sorted(epoch) for epoch in epochs] == [list(range(TRAIN))] * EPOCHS
    assert len(set(epochs)) == EPOCHS
