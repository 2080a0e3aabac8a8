"""Progress with rate and time left: a bar on a terminal, plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta

from rich.filesize import decimal

from signdata.progress import Advance
from signdata_cli.output import messages

SECONDS_BETWEEN_LINES = 10


class _Tally:
    def __init__(self, total: int | None, unit: str) -> None:
        self.total, self.unit = total, unit
        self.done = 0
        self.started = time.monotonic()

    def _amount(self, amount: float) -> str:
        if self.unit == "bytes":
            return decimal(int(amount))
        return f"{amount:,.0f}" if amount >= 10 or amount == int(amount) else f"{amount:.2f}"

    def __str__(self) -> str:
        rate = self.done / max(time.monotonic() - self.started, 1e-6)
        of_total = f" of {self._amount(self.total)}" if self.total else ""
        unit = "" if self.unit == "bytes" else f" {self.unit}"
        line = f"{self._amount(self.done)}{of_total}{unit}, {self._amount(rate)}/s"
        if self.total and rate:
            line += f", {timedelta(seconds=round(max(self.total - self.done, 0) / rate))} left"
        return line


@contextmanager
def _bar(description: str, tally: _Tally) -> Iterator[Advance]:
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        TextColumn("{task.fields[tally]}", markup=False),
    )
    with Progress(*columns, console=messages, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=tally.total, tally=tally)

        def advance(amount: int) -> None:
            tally.done += amount
            bar.advance(task, amount)

        yield advance


@contextmanager
def _lines(description: str, tally: _Tally) -> Iterator[Advance]:
    last_line = tally.started

    def advance(amount: int) -> None:
        nonlocal last_line
        tally.done += amount
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            messages.print(f"{description}: {tally}")

    yield advance


def show_progress(
    description: str, total: int | None, unit: str
) -> AbstractContextManager[Advance]:
    return (_bar if messages.is_terminal else _lines)(description, _Tally(total, unit))
