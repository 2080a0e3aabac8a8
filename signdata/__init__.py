"""Sign-language corpora as Arrow shards: `open` gives samples, `load` a `datasets.Dataset`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from signdata.errors import SigndataError
from signdata.selection import Selection

if TYPE_CHECKING:
    from signdata.store import frames, load, open

__all__ = ["Selection", "SigndataError", "frames", "load", "open"]


def __getattr__(name: str) -> Any:
    # Arrow loads on first use, so that `--help` and worker processes start at once.
    if name in ("frames", "load", "open"):
        return getattr(import_module("signdata.store"), name)
    raise AttributeError(f"module 'signdata' has no attribute {name!r}")
