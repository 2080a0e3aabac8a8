"""These rows read, cut, link and shrink the 720p clips, and import simulated features (600 samples
of 160 by 1,024 values). Commands are whole processes on all cores. Each figure is the best of up to
three runs.

`export clips` takes two spans from each of eight clips. For it and for `--video compact`, the
baseline runs an ffmpeg process for each core, with the same preset and quality. Most of either
side's time goes to x264, so signdata cannot draw level. It takes about a second to start itself and
its workers, and it pipes each frame to ffmpeg, so that a clip has exactly the frames of its span.

`sample.frames()` decodes on one thread and converts colours on another, while OpenCV uses all
cores. `features import` keeps the arrays on disk until it knows a type that holds them all, and
flushes its output. Its baseline holds them in memory.
"""

import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import signdata
from benchmarks import harness
from benchmarks.features_inputs import clips_720p, dataset_of
from benchmarks.harness import Figure, in_turn
from signdata.schema import Clip, Sample
from signdata.store import write_dataset
from signdata.video import recording_at
from signdata.video.writing import FAITHFUL, SMALL

_CUT_WITH_FFMPEG = """
import os, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
def cut(number, span):
    quality, start, end, path = span.split(",", 3)
    encoding = ["-c:v", "libx264", "-preset", "veryfast", "-crf", quality, "-an"]
    cutting = ["-ss", start, "-to", end, "-i", path]
    command = ["ffmpeg", "-y", "-v", "error", *cutting, *encoding, f"{sys.argv[1]}/cut{number}.mp4"]
    subprocess.run(command, check=True)
list(ThreadPoolExecutor(os.cpu_count()).map(cut, range(len(sys.argv)), sys.argv[2:]))
"""
_PROBE_WITH_OPENCV = """
import pathlib, sys, cv2
from concurrent.futures import ThreadPoolExecutor
def probe(path):
    capture = cv2.VideoCapture(str(path))
    return path, capture.read()[0], [capture.get(each) for each in (3, 4, 5, 7)]
print(*ThreadPoolExecutor().map(probe, pathlib.Path(sys.argv[1]).iterdir()))
"""
_COPY_AND_FLUSH = """
import os, shutil, sys
shutil.copytree(sys.argv[1], f"{sys.argv[2]}/copy")
os.sync()
"""
_IMPORT_WITH_DATASETS = """
import pathlib, sys, datasets, numpy
paths = sorted(pathlib.Path(sys.argv[1]).iterdir())
columns = {"id": [p.stem for p in paths], "i3d": [numpy.load(p).astype("float16") for p in paths]}
types = {"id": datasets.Value("string"), "i3d": datasets.Array2D((None, 1024), "float16")}
datasets.Dataset.from_dict(columns, datasets.Features(types)).save_to_disk(sys.argv[2])
"""


def _with_opencv(path: Path) -> int:
    capture, frames = cv2.VideoCapture(str(path)), []
    while (read := capture.read())[0]:
        frames.append(cv2.cvtColor(read[1], cv2.COLOR_BGR2RGB))
    return len(np.stack(frames))


def _frames(scratch: Path, paths: Sequence[Path], label: str) -> Figure:
    count = dataset_of(scratch / "whole", paths)
    corpus = signdata.open(scratch / "whole")
    ours, plain = in_turn(
        scratch / "out",
        lambda: [len(sample.frames()) for sample in corpus],
        lambda: [_with_opencv(path) for path in paths],
    )
    return Figure(f"`sample.frames()`, {label}", count / ours, count / plain, "frames/s", "OpenCV")


def _race(out: Path, command: Sequence[object], *script: object) -> tuple[float, float]:
    """Both write in the folder `out`."""
    commands = partial(harness.signdata, *command), partial(harness.python, "-c", *script)
    ours, plain = in_turn(out, *commands, rounds=2)
    return ours, plain


def _clips(scratch: Path, paths: Sequence[Path]) -> Figure:
    clips: dict[str, list[Clip]] = {}
    for number, path in enumerate(paths):
        recording = recording_at(path, name=str(number))
        half = (recording.info.duration or 0) / 2
        clips |= {f"s{number}-{n}": [Clip(recording, n * half, (n + 1) * half)] for n in (0, 1)}
    write_dataset(scratch / "spans", [Sample(id=name) for name in clips], clips=clips)
    spans = [
        f"{FAITHFUL},{c.start},{c.end},{c.recording.extents[0].path}" for (c,) in clips.values()
    ]
    out = scratch / "out"
    command = ("export", "clips", scratch / "spans", "-o", out)
    times = _race(out, command, _CUT_WITH_FFMPEG, out, *spans)
    return Figure("`export clips`", *times, "s", "ffmpeg for each span", "1x")


def _custom(scratch: Path, paths: Sequence[Path]) -> Iterator[Figure]:
    out = scratch / "out"

    def videos(count: int) -> Path:
        (folder := scratch / f"{count}videos").mkdir()
        for number in range(count):
            shutil.copyfile(paths[number % len(paths)], folder / f"{number}.mp4")
        return folder

    def convert(folder: Path, mode: str, *script: object) -> tuple[float, float]:
        return _race(out, ("convert", "custom", folder, "-o", out, "--video", mode), *script)

    many = videos(600)
    times = convert(many, "link", _PROBE_WITH_OPENCV, many)
    baseline = "OpenCV, reading each one's header and first frame"
    yield Figure("`convert custom`, 600 linked videos", *times, "s", baseline)
    times = convert(many, "copy", _PROBE_WITH_OPENCV + _COPY_AND_FLUSH, many, out)
    yield Figure("`convert --video copy`, 600 videos", *times, "s", "the same, and a flushed copy")
    for count in (8, 48):
        folder = videos(count)
        spans = [f"{SMALL},0,3600,{path}" for path in folder.iterdir()]
        times = convert(folder, "compact", _CUT_WITH_FFMPEG, out, *spans)
        work = f"`convert --video compact`, {count} videos"
        yield Figure(work, *times, "s", "ffmpeg for each video", "1x")


def _import(scratch: Path) -> Figure:
    (arrays := scratch / "arrays").mkdir()
    rng, ids = np.random.default_rng(0), [f"s{number:03}" for number in range(600)]
    for name in ids:
        np.save(arrays / name, rng.random((160, 1024), np.float32))
    write_dataset(bare := scratch / "bare", [Sample(id=name) for name in ids])
    out = bare / "features"
    command = ("features", "import", bare, arrays, "--name", "i3d")
    times = _race(out, command, _IMPORT_WITH_DATASETS, arrays, out)
    return Figure("`features import`", *times, "s", "NumPy and `save_to_disk`")


def run(scratch: Path) -> Iterator[Figure]:
    label, paths = clips_720p(scratch)
    yield _frames(scratch, paths[:12], label)
    yield _clips(scratch, paths[:8])
    yield from _custom(scratch, paths)
    yield _import(scratch)
