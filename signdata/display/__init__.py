"""One sample as a web page, for the viewer, saved pages and notebooks. It opens no data set."""

from pathlib import Path

from signdata.errors import UsageError


def page_path(out: str | Path) -> Path:
    """Where a page may be saved."""
    path = Path(out).expanduser()
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The page is one HTML file: end {out} with .html.")
    return path
