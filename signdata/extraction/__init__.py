"""One pipeline from clips to a stream, and the interface of its extractors."""

from typing import TYPE_CHECKING, Any

from signdata.extraction.extractor import Extractor

if TYPE_CHECKING:
    from signdata.extraction.pipeline import extract

__all__ = ["Extractor", "extract"]


def __getattr__(name: str) -> Any:
    # Workers and decoders import this package too, and need no Arrow.
    if name == "extract":
        from signdata.extraction.pipeline import extract

        return extract
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
