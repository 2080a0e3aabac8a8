"""A simulated NIASL2021 of the real 201,026 samples, beside a tenth of it.

The label files lie in a folder, and are read from the disk. Each has about nine signs, one frame of
keypoints and a text of two forecasts; a quarter of them share their text with another. Every step
is a whole process on all cores. A ratio of 1 or more in samples/s means that time is linear, and a
ratio of 1 in MB that memory is flat. The main process holds the index, so its memory does grow.
Memory is the peak resident size that Linux reports. Training takes the whole train split and
validates on 100 samples. Its memory grows with the tokenised texts and with the pages of the shards
that it has read, which the system can reclaim. `SIGNDATA_SCALE` sets another number of samples.
"""

import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

import signdata
from benchmarks.harness import Figure
from signdata.demo.archives import write_folder
from signdata.demo.grammar import sentences
from signdata.demo.niasl2021 import niasl2021_examples
from signdata.demo.niasl2021_files import label_bytes, label_document
from signdata.store.id_files import write_ids

SAMPLES = int(os.environ.get("SIGNDATA_SCALE", 201_026))
_TEMPLATES = 120
_FILES_IN_A_FOLDER = 2000
_VALIDATED = 100
_FEW_STEPS = "[training]\nsteps = 20\nvalidate_every = 20\n"
_OPEN = "import signdata, sys; signdata.open(sys.argv[1], one_to_one=True, synthetic=False)[-1]"


@dataclass(frozen=True)
class Cost:
    seconds: float
    main_mb: float
    worker_mb: float


def label_files(count: int) -> Iterator[tuple[str, bytes]]:
    """Signing each sample anew would take longer than converting it, so templates are refilled."""
    forecasts = sentences({"train": 2 * _TEMPLATES})["train"]
    texts = [forecast.text("ko") for forecast in forecasts]
    templates = [
        (example, label_bytes(label_document(example, synthetic=number % 5 == 0)))
        for number, example in enumerate(
            niasl2021_examples("train", forecasts, frames=1, clauses=2)
        )
    ]
    rng, text = random.Random(0), ""
    for number in range(count):
        example, template = templates[number % _TEMPLATES]
        if number % 8 != 7:
            text = f"{rng.choice(texts)} {rng.choice(texts)} 문의 {rng.randrange(10**8):08}"
        name = f"NIA_SL_G1_WEATHER{number:06}_1_TW07"
        data = template.replace(example.id.encode(), name.encode())
        split = "2.Validation" if number // 8 % 9 == 8 else "1.Training"
        path = f"{split}/{number // _FILES_IN_A_FOLDER}/{name}.json"
        yield path, data.replace(example.text.encode(), text.encode())


def _peak_mb(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1000


def cost_of(*arguments: object) -> Cost:
    started, main, worker = time.perf_counter(), 0.0, 0.0
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error, OSError, IndexError):  # A process may end as we look.
            main = max(main, _peak_mb(process))
            worker = max([worker, *map(_peak_mb, process.children(recursive=True))])
        with suppress(psutil.TimeoutExpired):
            process.wait(0.1)
    if process.returncode:
        raise RuntimeError(f"{arguments} failed")
    return Cost(time.perf_counter() - started, main, worker)


def _costs(folder: Path, count: int) -> dict[str, Cost]:
    download = write_folder(folder / "download", label_files(count))
    os.sync()  # The conversion must not wait for its own input to reach the disk.
    # The small input would stay in the page cache where the large one may not.
    for path in download.rglob("*.json"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    dataset, cli = folder / "dataset", ("-m", "signdata_cli")
    clean = ("--one-to-one", "--no-synthetic")
    costs = {
        "convert": cost_of(*cli, "convert", "niasl2021", download, "-o", dataset),
        "open and select": cost_of("-c", _OPEN, dataset),
        "filter": cost_of(*cli, "filter", dataset, *clean, "-o", folder / "subset"),
        "audit": cost_of(*cli, "audit", dataset),
    }
    (config := folder / "config.toml").write_text(_FEW_STEPS)
    some = folder / "ids.txt"
    corpus = signdata.open(dataset)
    validation = corpus.select(split="validation").ids[:_VALIDATED]
    write_ids(some, [*corpus.select(split="train").ids, *validation], corpus.folder.row_of)
    options = ("--system", "sign2text", "--config", config, "--ids", some)
    costs["train for 20 steps"] = cost_of(*cli, "train", dataset, "-o", folder / "run", *options)
    if (kept := len(corpus)) != count:
        raise RuntimeError(f"{kept} of {count} samples were kept")
    shutil.rmtree(folder)
    return costs


def run(scratch: Path) -> Iterator[Figure]:
    few = SAMPLES // 10
    tenth, whole = _costs(scratch / "tenth", few), _costs(scratch / "whole", SAMPLES)
    beside = f"{few:,} samples"
    for step, cost in whole.items():
        work = f"Simulated NIASL2021 of {SAMPLES:,} short samples: {step}"
        rates = SAMPLES / cost.seconds, few / tenth[step].seconds
        yield Figure(work, *rates, "samples/s", beside, "linear")
        yield Figure(f"{work}, main process", cost.main_mb, tenth[step].main_mb, "MB", beside)
        if cost.worker_mb and tenth[step].worker_mb:
            peaks = cost.worker_mb, tenth[step].worker_mb
            yield Figure(f"{work}, largest worker", *peaks, "MB", beside, "flat")
