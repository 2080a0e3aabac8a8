"""The corpora that can be converted, and the options that their readers take.

The command line builds its help from this, which must not wait for the readers to be imported.
"""

from __future__ import annotations

import inspect
import pkgutil
from typing import TYPE_CHECKING, Any, NamedTuple

from signdata.errors import UsageError

if TYPE_CHECKING:
    from signdata.corpora.reader import Reader


class Option(NamedTuple):
    """A keyword argument of a reader, as the command line offers it."""

    name: str
    flag: str
    kind: Any
    metavar: str | None
    meaning: str


class Registration(NamedTuple):
    reader: str
    options: tuple[Option, ...] = ()


_OWN_RECORDINGS = (
    Option("language", "--language", str, "CODE", "ISO 639 code of the texts, such as de."),
    Option("sign_language", "--sign-language", str, "CODE", "ISO 639-3 code, such as gsg."),
    Option("title", "--title", str, "TEXT", "What to call the data set."),
    Option("fps", "--fps", float, "RATE", "The rate of folders of frames."),
    Option(
        "shared_files",
        "--shared-files/--no-shared-files",
        bool,
        None,
        "Files in several folders that name one video all mean that video.",
    ),
)
_COLUMNS = Option("columns", "--column", list[str], "OURS=THEIRS", "Read a column as one of ours.")
_TIERS = (
    Option(
        "sentences", "--sentences", list[str], "TIER", "A tier of sentences; * stands for any text."
    ),
    Option("glosses", "--glosses", list[str], "TIER", "A tier of glosses; * stands for any text."),
    Option("cameras", "--camera", list[str], "WHO=VIDEO", "The video of a participant or tier."),
    Option("participants", "--participant", list[str], "TIER=NAME", "Whose a tier is."),
)
_CUES = (
    Option("shift", "--shift", float, "SECONDS", "Move every span later, as interpreters lag."),
    Option("pad", "--pad", float, "SECONDS", "Widen every span on both sides."),
    Option("join", "--join/--no-join", bool, None, "Join cues into sentences."),
)

CORPORA = {
    "niasl2021": Registration("signdata.corpora.niasl2021:Niasl2021"),
    "phoenix2014t": Registration("signdata.corpora.phoenix2014t:Phoenix2014T"),
    "how2sign": Registration("signdata.corpora.how2sign:How2Sign"),
    "custom": Registration("signdata.corpora.custom:Custom", (*_OWN_RECORDINGS, _COLUMNS)),
    "elan": Registration("signdata.corpora.elan:ElanCorpus", (*_OWN_RECORDINGS, *_TIERS)),
    "subtitles": Registration("signdata.corpora.subtitles:Subtitled", (*_OWN_RECORDINGS, *_CUES)),
}
OPTIONS = {option.name: option for corpus in CORPORA.values() for option in corpus.options}


def flag_of(option: str) -> str:
    return (
        OPTIONS[option].flag.partition("/")[0]
        if option in OPTIONS
        else f"--{option.replace('_', '-')}"
    )


def merged(option: str, stored: Any, given: Any) -> Any:
    """A new `NAME=VALUE` of an option that takes such pairs leaves the others as they were."""
    if not stored or option not in OPTIONS or "=" not in (OPTIONS[option].metavar or ""):
        return given
    from signdata.corpora.cells import pairs

    before, new = (pairs(each, flag_of(option), "NAME=VALUE") for each in (stored, given))
    return stored if before | new == before else before | new


def reader_for(corpus: str | type[Reader], **options: Any) -> Reader:
    """Make the reader of a corpus.

    Args:
        corpus: A name in `CORPORA`, or a `Reader` class of your own.
        **options: The reader's options, such as `language`.
    """
    if isinstance(corpus, str) and corpus not in CORPORA:
        raise UsageError(f"There is no corpus {corpus!r}. Choose from {', '.join(CORPORA)}.")
    reader: type[Reader] = (
        pkgutil.resolve_name(CORPORA[corpus].reader) if isinstance(corpus, str) else corpus
    )
    if unknown := options.keys() - inspect.signature(reader).parameters.keys():
        flags = ", ".join(map(flag_of, sorted(unknown)))
        raise UsageError(f"{corpus} takes no {flags}. Leave that out.")
    return reader(**options)
