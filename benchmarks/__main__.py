"""Measure the named areas, or all that this machine can, and rewrite the performance page."""

import shutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks import page
from benchmarks.harness import record, this_machine


def measure(area: str) -> None:
    module = import_module(f"benchmarks.{area}")
    figures = []
    with tempfile.TemporaryDirectory(prefix="signdata-benchmark-") as scratch:
        for figure in module.run(Path(scratch)):
            print(f"{figure.ratio:7.2f}x  {figure}", flush=True)
            figures.append(figure)
    record(area, figures, getattr(module, "machine", this_machine)())


def main(areas: list[str]) -> None:
    if not areas:
        has_gpu = shutil.which("nvidia-smi")
        areas = [area for area in page.AREAS if has_gpu or not area.endswith("_gpu")]
        areas = [area for area in areas if area != "study" or shutil.which("Rscript")]
    if len(areas) > 1:
        # A process each, so that one area's imports, threads and memory do not touch the next.
        for area in areas:
            subprocess.run([sys.executable, "-m", "benchmarks", area], check=True)
        return
    measure(areas[0])
    page.PAGE.write_text(page.render(), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
