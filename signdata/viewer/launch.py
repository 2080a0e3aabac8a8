"""Open an address that holds a secret in the user's browser."""

import html
import os
import sys
import tempfile
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Thread


def has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in the terminal."""
    if "SSH_CONNECTION" in os.environ:
        return False
    displays = ("DISPLAY", "WAYLAND_DISPLAY")
    return sys.platform in ("darwin", "win32") or any(map(os.environ.get, displays))


@contextmanager
def opened_in_browser(address: str) -> Iterator[None]:
    """Every user can read a command's arguments, so the browser is given a private file."""
    with tempfile.TemporaryDirectory(prefix="signdata-") as folder:
        page = Path(folder) / "open.html"
        target = html.escape(address)
        page.write_text(
            f'<!doctype html><meta http-equiv="refresh" content="0;url={target}">'
            f'<title>signdata</title><a href="{target}">Open the viewer</a>',
            encoding="utf-8",
        )
        Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
        yield
