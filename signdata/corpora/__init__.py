"""Corpus readers, and `convert`, which turns their downloads into data sets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from signdata.corpora.registry import CORPORA, reader_for

if TYPE_CHECKING:
    from signdata.conversion.convert import convert

__all__ = ["CORPORA", "convert", "reader_for"]


def __getattr__(name: str) -> Any:
    # The command line lists the corpora in its help, which must not wait for Arrow and PyAV.
    if name == "convert":
        return import_module("signdata.conversion.convert").convert
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
