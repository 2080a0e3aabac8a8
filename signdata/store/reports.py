"""`report.jsonl`, of a conversion or of a stream: a JSON object on each line."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import orjson

from signdata.atomic import replacing
from signdata.errors import SigndataError
from signdata.store import layout

Line = TypeVar("Line")


def write_report(folder: Path, lines: Iterable[Mapping[str, Any]]) -> None:
    with replacing(folder / layout.REPORT) as temporary, temporary.open("wb") as file:
        file.writelines(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE) for line in lines)


def read_report(folder: Path, build: Callable[..., Line]) -> Iterator[Line]:
    """Each line's fields go to `build`. A folder is whole without its report, and gives none."""
    if not (path := folder / layout.REPORT).is_file():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                yield build(**orjson.loads(line))
            except (ValueError, TypeError):
                raise SigndataError(
                    f"{path}, line {number} is damaged. Restore the file, or delete it."
                ) from None
