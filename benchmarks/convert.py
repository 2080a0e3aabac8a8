"""Each conversion runs as a whole process on all cores, with its input in the page cache. The rows
for the NIASL2021 folder, PHOENIX and the small ELAN files give the best of two runs on both sides.
The others take longer, and run once.

The inputs are simulated, with the layouts and sizes of the real files. They are 5.4 GB of NIASL2021
labels in a folder, 2 GB of them in solid 7z, 2 GB of OpenPose frames and 2.5 GB of PNG frames in
tar.gz, 20,000 small ELAN files, and 1,000 ELAN files like a 15-minute dialogue. The 7z is packed
twice: as one LZMA2 run, and with the restarts that a multi-threaded 7-Zip leaves, which can be
decompressed side by side. The Dask cluster is already running on the same machine, with a process
for each core. Memory is the peak resident size of the largest process. `SIGNDATA_CONVERT_SCALE`
scales the inputs.

signdata validates every record, accounts for every file, fingerprints video, checksums its shards
and flushes them to disk. The scripts do none of that. About a second of each conversion is
start-up, which weighs on these inputs and not on a real download.

The NIASL2021 folder is bound by simdjson, which spends over half of a label's time on its 17-digit
numbers. The row for parsing alone shows that limit. How2Sign keeps both cores busy, and no one part
leads: Python's work on each small file and its start-up take about 40%, the kernel's pipes and
files 30%, and parsing and inflating 20%. PHOENIX is bound by inflating and by the disk. 7z takes
more memory at full size because its read-ahead of 512 MiB is then full.

Both ELAN rows are under their targets. The two sides use the same XML parser, which takes two
thirds of the time to read a dialogue. With small files, signdata also matches rows to files, joins
the samples and writes the report in one process, and that takes over half as long as the whole
baseline.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from distributed import LocalCluster

import signdata
from benchmarks import convert_inputs as inputs
from benchmarks.harness import Figure, python
from signdata.atomic import checksum_of
from signdata.jobs import available_cores
from signdata.limits import MIB

_BASELINES = Path(__file__).with_name("convert_baselines.py")
_FILLED = {"phoenix2014t": "has_video", "custom": "tiers", "elan": "glosses"}
# A process starts with its parent's peak memory, so a small one stands in between.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def _measure(source: Path, *command: object, out: Path | None = None, runs: int = 1) -> Cost:
    """The fastest of the runs. `out` is what they write, and is left as the last wrote it."""
    costs = []
    for _ in range(runs):
        if out and out.exists():
            shutil.rmtree(out)
        os.sync()  # so that no run pays for writing out the files of the one before
        for path in filter(Path.is_file, [source, *source.rglob("*")]):
            checksum_of(path)  # which brings it into the page cache
        seconds, peak = map(float, python("-c", _MEASURE, *command).split())
        costs.append(Cost(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)))
    return Cost(min(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def _baseline(name: str, source: Path, out: Path | None = None, runs: int = 1) -> Cost:
    command = (_BASELINES, name, source, *filter(None, [out]))
    return _measure(source, sys.executable, *command, out=out, runs=runs)


def _convert(corpus: str, source: Path, samples: int, *options: str, runs: int = 1) -> Cost:
    out = source.with_name("converted")
    command = ("-m", "signdata_cli", "convert", corpus, source, "-o", out, *options)
    cost = _measure(source, sys.executable, *command, out=out, runs=runs)
    filled = signdata.open(out).column(_FILLED.get(corpus, "keypoint_frames")).to_pylist()
    if len(filled) != samples or not all(filled):
        raise RuntimeError(f"{corpus}: {sum(map(bool, filled))} whole samples of {samples}")
    shutil.rmtree(out)
    return cost


def _speed(work: str, units: float, unit: str, ours: Cost, theirs: Cost, *notes: str) -> Figure:
    return Figure(work, units / ours.seconds, units / theirs.seconds, unit, *notes)


def _memory(work: str, whole: Cost, tenth: Cost) -> Figure:
    name, target = "a tenth of the input", "under 1 GB, and flat"
    return Figure(f"{work}, peak memory", whole.megabytes, tenth.megabytes, "MB", name, target)


def _niasl2021_folder(scratch: Path, scale: float) -> Iterator[Figure]:
    labels, count, work = inputs.Labels(), round(1200 * scale), "NIASL2021 folder"
    tenth = _convert("niasl2021", labels.write_folder(scratch / "a", count // 10), count // 10)
    folder = labels.write_folder(scratch / "b", count)
    ours = _convert("niasl2021", folder, count, runs=2)
    theirs = _baseline("labels", folder, scratch / "c", runs=2)
    baseline = "orjson, NumPy and a process pool"
    megabytes = labels.size(count) / 1e6
    yield _speed(work, megabytes, "MB/s", ours, theirs, baseline, "2.5x")
    theirs = _baseline("parse_labels", folder, runs=2)
    baseline = "only parsing, with simdjson on all cores"
    yield _speed(work, megabytes, "MB/s", ours, theirs, baseline)
    yield _memory(work, ours, tenth)
    with LocalCluster(
        n_workers=available_cores(),
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        options = "--scheduler", cluster.scheduler_address
        on_dask = _convert("niasl2021", folder, count, *options, runs=2)
    yield _speed(f"{work}, `--scheduler`", megabytes, "MB/s", on_dask, ours, "our own workers")


def _niasl2021_7z(scratch: Path, scale: float) -> Iterator[Figure]:
    labels, count, work = inputs.Labels(), round(440 * scale), "NIASL2021 solid 7z"
    megabytes, baseline = (
        labels.size(count) / 1e6,
        "only decompressing it, with liblzma on one core",
    )
    archive = labels.write_7z(scratch / "labels.zip", count, restart_bytes=None)
    ours, theirs = _convert("niasl2021", archive, count), _baseline("unpack_lzma2", archive)
    yield _speed(f"{work}, one run", megabytes, "MB/s", ours, theirs, baseline, "0.9x")

    labels.write_7z(archive, count, restart_bytes=64 * MIB)
    ours, theirs = _convert("niasl2021", archive, count), _baseline("unpack_lzma2", archive)
    yield _speed(f"{work}, with restarts", megabytes, "MB/s", ours, theirs, baseline, "0.9x")
    if program := shutil.which("7z"):
        theirs, baseline = (
            _measure(archive, program, "t", "-t7z", archive),
            "only decompressing it, with `7z t`",
        )
        yield _speed(f"{work}, with restarts", megabytes, "MB/s", ours, theirs, baseline, "0.9x")
    labels.write_7z(archive, count // 10, restart_bytes=64 * MIB)
    yield _memory(work, ours, _convert("niasl2021", archive, count // 10))


def _how2sign(scratch: Path, scale: float) -> Iterator[Figure]:
    count, work = round(2500 * scale), "How2Sign keypoint tar.gz"
    tenth = _convert("how2sign", inputs.write_how2sign(scratch / "a", count // 10), count // 10)
    folder = inputs.write_how2sign(scratch / "b", count)
    ours = _convert("how2sign", folder, count)
    theirs = _baseline("openpose", next(folder.glob("*.tar.gz")), scratch / "c")
    files = count * inputs.HOW2SIGN_FRAMES
    yield _speed(work, files, "files/s", ours, theirs, "a tarfile and json loop", "5x")
    yield _memory(work, ours, tenth)


def _phoenix(scratch: Path, scale: float) -> Iterator[Figure]:
    count, work = round(550 * scale), "PHOENIX tar.gz"
    tenth = _convert("phoenix2014t", inputs.write_phoenix(scratch / "a", count // 10), count // 10)
    folder = inputs.write_phoenix(scratch / "b", count)
    [archive] = folder.iterdir()
    megabytes, ours = archive.stat().st_size / 1e6, _convert("phoenix2014t", folder, count, runs=2)
    for name, library in [("inflate", "ISA-L"), ("inflate_zlib", "Python's gzip")]:
        theirs = _baseline(name, archive, runs=2)
        baseline = f"only decompressing it, with {library}"
        yield _speed(work, megabytes, "MB/s", ours, theirs, baseline, "0.8x")
    theirs = _baseline("copy", archive, scratch / "c", runs=2)
    yield _speed(work, megabytes, "MB/s", ours, theirs, "only copying it and flushing the copy")
    yield _memory(work, ours, tenth)


def _elan(scratch: Path, scale: float) -> Iterator[Figure]:
    folder = inputs.write_elan(scratch / "a", count := round(20_000 * scale))
    ours = _convert("custom", folder, count, runs=2)
    theirs = _baseline("elan", folder, scratch / "b", runs=2)
    baseline = "pympi in a process pool, and `save_to_disk`"
    yield _speed("A table with ELAN files", count, "files/s", ours, theirs, baseline, "1x")


def _dialogues(scratch: Path, scale: float) -> Iterator[Figure]:
    folder = inputs.write_dialogues(scratch / "a", count := round(1000 * scale))
    ours = _convert("elan", folder, 320 * count, "--sentences", "text_*", "--glosses", "hand_*")
    theirs = _baseline("dialogues", folder, scratch / "b")
    baseline = "pympi in a process pool, and `save_to_disk`"
    yield _speed("Sentences from ELAN dialogues", count, "files/s", ours, theirs, baseline, "2x")


def run(scratch: Path) -> Iterator[Figure]:
    scale = float(os.environ.get("SIGNDATA_CONVERT_SCALE", "1"))
    for part in (_niasl2021_folder, _niasl2021_7z, _how2sign, _phoenix, _elan, _dialogues):
        (folder := scratch / part.__name__).mkdir()
        yield from part(folder, scale)
        shutil.rmtree(folder)
