"""The corpora that can be converted."""

from __future__ import annotations

import inspect
import pkgutil
from typing import TYPE_CHECKING, Any

from signdata.errors import UsageError

if TYPE_CHECKING:
    from signdata.corpora.reader import Reader

CORPORA = {
    "niasl2021": "signdata.corpora.niasl2021:Niasl2021",
    "phoenix2014t": "signdata.corpora.phoenix2014t:Phoenix2014T",
    "how2sign": "signdata.corpora.how2sign:How2Sign",
    "custom": "signdata.corpora.custom:Custom",
}


def reader_for(corpus: str | type[Reader], **options: Any) -> Reader:
    """A registered corpus by name, or a reader class of the caller's own."""
    if isinstance(corpus, str) and corpus not in CORPORA:
        raise UsageError(f"There is no corpus {corpus!r}. Choose from {', '.join(CORPORA)}.")
    reader: type[Reader] = (
        pkgutil.resolve_name(CORPORA[corpus]) if isinstance(corpus, str) else corpus
    )
    if unknown := options.keys() - inspect.signature(reader).parameters.keys():
        flags = ", ".join(f"--{option.replace('_', '-')}" for option in sorted(unknown))
        raise UsageError(f"{corpus} takes no {flags}. Leave that out.")
    return reader(**options)
