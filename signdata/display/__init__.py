"""Web pages: of one sample, for the viewer and notebooks, and of figures. It opens no data set."""

from collections.abc import Mapping
from html import escape
from importlib.resources import files
from pathlib import Path

from signdata import atomic
from signdata.errors import SigndataError, UsageError

_MARK = '<meta name="generator" content="signdata"'


def write_figures_page(
    out: str | Path,
    title: str,
    figures: Mapping[str, str],
    body: str,
    remark: str = "",
    style: str = "",
) -> None:
    """A page that needs no script. `body` is HTML and `style` is CSS; all else is text."""
    static = files("signdata.display") / "static"
    shared = "".join((static / name).read_text("utf-8") for name in ("theme.css", "summary.css"))
    cards = "".join(
        f'<li class="card"><b>{escape(figure)}</b> {escape(name)}</li>'
        for name, figure in figures.items()
    )
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
{_MARK}>
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(title)}</title>
<style>{shared}{style}</style>
<main>
<header><h1>{escape(title)}</h1>{remark and f'<p class="quiet">{escape(remark)}</p>'}</header>
<ul class="figures">{cards}</ul>
{body}
</main>
</html>
"""
    atomic.write_text(page_path(out), page)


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
    return not head or _MARK.encode() in head
