"""One sample as a web page, for the viewer, saved pages and notebooks. It opens no data set."""

from pathlib import Path

from signdata.errors import SigndataError, UsageError

_MARK = b'<meta name="generator" content="signdata"'


def page_path(out: str | Path) -> Path:
    """Where a page may be saved: under a new name, or over an earlier page."""
    path = Path(out).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The page is one HTML file: end {out} with .html.")
    if path.exists() and not (path.is_file() and _is_our_page(path)):
        raise SigndataError(
            f"{path} exists and is not a page saved by this signdata. "
            "Choose another name, or delete it first."
        )
    return path


def _is_our_page(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(500)
    return not head or _MARK in head
