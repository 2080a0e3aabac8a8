"""Two simulated data sets serve these rows, both in the page cache. One has 200,000 samples with
tracks of two frames, for selecting and relinking. The other has 1,500 samples of 600 frames
(1.5 GB), for reading and copying. Each figure is the best of up to three runs. Rows that are not
whole processes leave out imports on both sides.

`datasets` filters the same shards in batches, with only the columns that it needs and no cache file
to reuse. Its reading is bound by its own row formatting, which `signdata.load` avoids. About half
the time to select with `signdata.load` goes to mapping each of the 90 shards. For the row "from the
disk", the files are first dropped from the page cache, which needs Linux.

`filter` also checks its source's checksums and flushes its output to disk. `relink` runs after each
move of a folder of empty files. It works out where each file went, while its baseline is told.
"""

import gc
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import numpy as np

import signdata
from benchmarks import harness
from benchmarks.harness import Figure, in_turn, seconds
from benchmarks.simulated import large_dataset
from signdata.schema import FRONT_VIEW, Clip, Extent, Recording
from signdata.store import finish_video
from signdata.video.fingerprints import fingerprint_of

SAVE_WITH_DATASETS = """
import sys, datasets
kept = datasets.load_from_disk(sys.argv[1]).filter(
    lambda flags: [not flag for flag in flags],
    input_columns="synthetic", batched=True, keep_in_memory=True,
)
kept.save_to_disk(sys.argv[2], num_proc=2)
"""
EMPTY_COMMAND = "import typer; typer.run(lambda: None)"
CHANGE_THE_PATHS = """
import os, sys, pandas
table = pandas.read_parquet(f"{sys.argv[1]}/video/recordings.parquet")
table["paths"] = [[f"{sys.argv[2]}/{os.path.basename(path)}"] for (path,) in table.paths]
assert all(os.path.getsize(path) == size for (path,), (size,) in zip(table.paths, table.sizes))
table.to_parquet(f"{sys.argv[3]}/recordings.parquet")
"""
HASH_EVERY_FILE = """
import hashlib, pathlib, sys
from concurrent.futures import ThreadPoolExecutor
def digest(path):
    return hashlib.file_digest(path.open("rb"), "sha256")
list(ThreadPoolExecutor().map(digest, pathlib.Path(sys.argv[1]).rglob("*.arrow")))
"""


def _filter_with_datasets(folder: Path) -> int:
    kept = datasets.load_from_disk(folder / "train").filter(
        lambda synthetic, studio: [b and not a for a, b in zip(synthetic, studio, strict=True)],
        input_columns=["synthetic", "studio"],
        batched=True,
        keep_in_memory=True,
        load_from_cache_file=False,
    )
    return len(kept)


def _selecting(folder: Path) -> Iterator[Figure]:
    filtering, name = partial(_filter_with_datasets, folder), "`load_from_disk` and `filter`"
    expected = filtering()

    def select(read: Any) -> None:
        if len(read(folder, split="train", synthetic=False, studio=True)) != expected:
            raise RuntimeError("The two selections differ.")

    def from_the_disk(work: Callable[[], object]) -> float:
        gc.collect()  # Pages that are still mapped cannot be dropped.
        for path in filter(Path.is_file, folder.rglob("*")):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return seconds(work)

    baseline = seconds(filtering, 3) * 1000
    for function, target in (("open", "10x"), ("load", "5x")):
        work = f"`signdata.{function}`: open and select among 200,000"
        ours = seconds(partial(select, getattr(signdata, function)), 3) * 1000
        yield Figure(work, ours, baseline, "ms", name, target)
    if sys.platform == "linux":
        sides = partial(select, signdata.load), filtering
        ours, baseline = (min(from_the_disk(side) for _ in range(3)) * 1000 for side in sides)
        yield Figure("The same, from the disk", ours, baseline, "ms", name)


def _reading(folder: Path, loose: Path) -> Iterator[Figure]:
    loose.mkdir()
    corpus = signdata.open(folder, split="train")
    order = np.random.default_rng(0).permutation(len(corpus)).tolist()
    plain = datasets.load_from_disk(folder / "train").with_format("numpy")
    loaded = signdata.load(folder, split="train").with_format("numpy", ["keypoints"])
    for row in order:
        np.save(loose / f"{row}.npy", loaded[row]["keypoints"])

    def rate(read: Callable[[int], Any]) -> float:
        return len(order) / seconds(lambda: [np.array(read(row)).shape for row in order], 3)

    def values(row: int) -> object:
        keypoints = corpus[row].keypoints
        return keypoints and keypoints.values

    baseline = rate(lambda row: plain[row]["keypoints"]), "samples/s", "`datasets`, NumPy format"
    yield Figure("`signdata.open`: whole samples, shuffled", rate(values), *baseline)
    ours = rate(lambda row: loaded[row]["keypoints"])
    from_files = rate(lambda row: np.load(loose / f"{row}.npy")), "samples/s", "a `.npy` file each"
    yield Figure("`signdata.load`: keypoints, shuffled", ours, *from_files)


def _copying(folder: Path, out: Path) -> Iterator[Figure]:
    ours, baseline = in_turn(
        out,
        lambda: harness.signdata("filter", folder, "-o", out, "--no-synthetic"),
        lambda: harness.python("-c", SAVE_WITH_DATASETS, folder, out),
    )
    yield Figure("`filter`, whole process", ours, baseline, "s", "`filter` and `save_to_disk`")

    ours = seconds(lambda: harness.signdata("verify", folder), 3)
    baseline = seconds(lambda: harness.python("-c", HASH_EVERY_FILE, folder), 3)
    yield Figure("`verify`, whole process", ours, baseline, "s", "SHA-256 on threads")


def _relinking(shared: Path, scratch: Path) -> Figure:
    folder = Path(shutil.copytree(shared, scratch / "linked"))
    places, out = [old := scratch / "videos0"], scratch / "out"
    old.mkdir()
    clips = {}
    for name in signdata.open(folder).ids:
        (path := old / f"{name}.mp4").touch()
        recording = Recording(name, FRONT_VIEW, "file", (Extent(path),))
        known = fingerprint_of(recording)
        clips[name] = [
            Clip(replace(recording, fingerprint=known, modified=path.stat().st_mtime_ns))
        ]
    finish_video(folder, clips)

    def move_and_relink() -> None:
        places.append(places[-1].rename(scratch / f"videos{len(places)}"))
        harness.signdata("relink", folder, places[-1])

    ours, baseline = in_turn(
        out,
        move_and_relink,
        lambda: harness.python("-c", CHANGE_THE_PATHS, folder, places[-1], out),
    )
    script = "pandas, told where each file is, checking its size"
    return Figure("`relink`, 200,000 files", ours, baseline, "s", script, "1x")


def _starting() -> Figure:
    ours = seconds(lambda: harness.signdata("--help"), 5)
    bare = seconds(lambda: harness.python("-c", EMPTY_COMMAND, "--help"), 5)
    return Figure("`--help`, whole process", ours, bare, "s", "an empty Typer command")


def run(scratch: Path) -> Iterator[Figure]:
    datasets.disable_progress_bars()
    yield _starting()
    yield from _selecting(many := large_dataset())
    yield _relinking(many, scratch)
    long = large_dataset(samples=1500, frames=600)
    yield from _reading(long, scratch / "loose")
    yield from _copying(long, scratch / "copy")
