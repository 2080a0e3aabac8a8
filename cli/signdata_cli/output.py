"""Results go to standard output; progress, notices and errors to standard error."""

import json
import logging
import re
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

# Markup is off because users' text must stay text.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: object) -> str:
    """Spell out control characters, which a terminal would obey."""
    return _CONTROL_CHARACTER.sub(lambda found: f"\\x{ord(found[0]):02x}", str(text))


def say(text: object, style: str | None = None) -> None:
    console.print(printable(text), style=style)


def notify(text: object, style: str | None = None) -> None:
    messages.print(printable(text), style=style)


def print_error(message: str) -> None:
    messages.print(Text.assemble(("Error: ", "bold red"), printable(message)))


def print_json(document: object) -> None:
    print(json.dumps(document, ensure_ascii=False, indent=2, default=str))


def print_table(
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    title: str | None = None,
    figures: bool = False,
) -> None:
    """Columns that hold numbers are aligned right; with `figures`, all but the first are."""
    from rich import box
    from rich.table import Table

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_header=any(columns), show_edge=False)
    for position, name in enumerate(columns):
        numeric = any(isinstance(row[position], int | float) for row in rows)
        numeric |= figures and position > 0
        table.add_column(Text(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    if title:
        say(title, style="bold")
    console.print(table, soft_wrap=False)
    console.print()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.2f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else printable(value)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        notify(record.getMessage(), style="yellow" if warning else None)


def show_library_messages() -> None:
    logger = logging.getLogger("signdata")
    logger.handlers = [_Notices()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
