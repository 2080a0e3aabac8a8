"""How often `score` notices lines out of order: `python -m benchmarks.order_check`.

It reads `scores/` under SIGNDATA_REAL_DATA: Uni-Sign's output on How2Sign, and the references.
Twenty stretches of each length, spread over the file, are put in each disorder.
"""

import logging
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from signdata.errors import SigndataError
from signdata.metrics.files import SentenceFile, Wanted
from signdata.metrics.order import by_position

LENGTHS = (40, 100, 200, 500)
STRETCHES = 20

# Each takes the lines and a quarter of their number.
DISORDERS: dict[str, Callable[[list[str], int], list[str]]] = {
    "None": lambda lines, _: lines,
    "Two of four shards swapped": lambda lines, n: lines[n : 2 * n] + lines[:n] + lines[2 * n :],
    "A quarter reversed": lambda lines, n: lines[:n] + lines[n : 2 * n][::-1] + lines[2 * n :],
    "A quarter moved by one line": lambda lines, n: (
        lines[:n] + lines[n + 1 : 2 * n] + lines[2 * n - 1 :]
    ),
    "Sorted by length in batches of 16": lambda lines, _: [
        line for at in range(0, len(lines), 16) for line in sorted(lines[at : at + 16], key=len)
    ],
    "All shuffled": lambda lines, n: list(np.random.default_rng(n).permutation(lines).tolist()),
}


def is_refused(lines: list[str], references: list[str]) -> bool:
    file = SentenceFile.of(Path("output"), ((n, None, line) for n, line in enumerate(lines, 1)))
    try:
        by_position(file, Wanted("references", [[each] for each in references]), None)
    except SigndataError:
        return True
    return False


def main() -> None:
    logging.disable(logging.WARNING)
    files = sorted(Path(os.environ["SIGNDATA_REAL_DATA"], "scores").glob("how2sign_test.*.txt"))
    output, references = (file.read_text(encoding="utf-8").split("\n")[:-1] for file in files)
    for name, disorder in DISORDERS.items():
        counts = []
        for length in LENGTHS:
            starts = np.linspace(0, len(output) - length, STRETCHES).astype(int).tolist()
            parts = [slice(start, start + length) for start in starts]
            found = (is_refused(disorder(output[p], length // 4), references[p]) for p in parts)
            counts.append(str(sum(found)))
        print(f"| {name} | {' | '.join(counts)} |")


if __name__ == "__main__":
    main()
