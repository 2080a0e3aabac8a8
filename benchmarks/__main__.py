"""Measure the named areas and record them."""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.harness import record, this_machine


def measure(area: str) -> None:
    module = import_module(f"benchmarks.{area}")
    figures = []
    with tempfile.TemporaryDirectory(prefix="signdata-benchmark-") as scratch:
        for figure in module.run(Path(scratch)):
            print(f"{figure.ratio:7.2f}x  {figure}", flush=True)
            figures.append(figure)
    record(area, figures, getattr(module, "machine", this_machine)())


if __name__ == "__main__":
    for name in sys.argv[1:]:
        measure(name)
