"""One sample as an ELAN document, which `formats.elan` reads back."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import orjson

from signdata.formats.elan import REMARKS_PROPERTY, in_milliseconds

_OUTSIDE_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SPECIAL = re.compile(r'[&<>"\t\n\r]')
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_LEAST_CAPTION = 1000  # Milliseconds, for a sample whose length is unknown.

# The date is fixed so that one data set always gives the same files.
_DOCUMENT = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="" DATE="1970-01-01T00:00:00Z" FORMAT="3.0" VERSION="3.0" \
xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" \
xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
<HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">
{media}<PROPERTY NAME="lastUsedAnnotationId">{count}</PROPERTY>
<PROPERTY NAME="{property}">{remarks}</PROPERTY>
</HEADER>
<TIME_ORDER>
{slots}</TIME_ORDER>
{tiers}<LINGUISTIC_TYPE GRAPHIC_REFERENCES="false" LINGUISTIC_TYPE_ID="default-lt" \
TIME_ALIGNABLE="true"/>
</ANNOTATION_DOCUMENT>
"""

Row = dict[str, Any]
_Entry = tuple[int, int, str, int]
"""Start and end in milliseconds, value, and the number in its id."""


class Media(NamedTuple):
    url: str
    relative_url: str
    mime_type: str
    start: float


def eaf_document(
    tiers: Sequence[Row], captions: dict[str, str], duration: float | None, media: Sequence[Media]
) -> str:
    """`tiers` is a row of a shard's column. Each caption becomes a tier of one annotation."""
    remarks: dict[str, Row] = {"annotations": {}, "overflow": {}, "captions": {}, "order": {}}
    taken = {tier["name"] for tier in tiers}
    written: dict[str, list[_Entry]] = {}
    count = 0
    for tier in tiers:
        name, annotations = tier["name"], tier["annotations"]
        entries = [
            _entry(a, n, remarks["annotations"]) for n, a in enumerate(annotations, count + 1)
        ]
        count += len(entries)
        if any(a["start"] >= b["start"] for a, b in pairwise(annotations)):
            remarks["order"][name] = [f"a{entry[3]}" for entry in entries]
        for level, lane in enumerate(_lanes(entries)):
            title = name if not level and _legal(name) == name else _unused(_legal(name), taken)
            written[title] = lane
            if title != name:
                remarks["overflow"][title] = name

    ends = (entry[1] for lane in written.values() for entry in lane)
    end = max(round((duration or 0) * 1000), max(ends, default=0)) or _LEAST_CAPTION
    shown = {}
    for name, caption in captions.items():
        title, count = _unused(name, taken), count + 1
        shown[title] = [(0, end, _legal(caption), count)]
        remarks["captions"][title] = shown[title][0][:3]

    slots, body = _body(shown | written)
    text = orjson.dumps(remarks).decode()
    # In JSON these can only stand inside a string, where they can be spelled out.
    for character in "&<>\ufffe\uffff":
        text = text.replace(character, f"\\u{ord(character):04x}")
    return _DOCUMENT.format(
        media="".join(map(_descriptor, media)),
        count=count,
        property=REMARKS_PROPERTY,
        remarks=text,
        slots=slots,
        tiers=body,
    )


def _legal(text: str) -> str:
    return text if text.isprintable() else _OUTSIDE_XML.sub("\ufffd", text)


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda found: _ENTITIES.get(found[0]) or f"&#{ord(found[0])};", text)


def _unused(name: str, taken: set[str]) -> str:
    title, number = name, 1
    while title in taken:
        title = f"{name} ({(number := number + 1)})"
    taken.add(title)
    return title


def _entry(annotation: Row, number: int, remarks: Row) -> _Entry:
    start, end = in_milliseconds(annotation["start"], annotation["end"])
    value = _legal(annotation["label"])
    if tuple(annotation.values()) != (start / 1000, end / 1000, value, None, False, "{}"):
        annotation["details"] = orjson.Fragment(annotation["details"])
        remarks[f"a{number}"] = value, annotation
    return start, end, value, number


def _lanes(entries: list[_Entry]) -> list[list[_Entry]]:
    """As few lists as hold the entries with no overlap in any."""
    lanes: list[list[_Entry]] = [[]]
    for entry in sorted(entries):
        for lane in lanes:
            if not lane or lane[-1][1] <= entry[0]:
                lane.append(entry)
                break
        else:
            lanes.append([entry])
    return lanes


def _body(tiers: dict[str, list[_Entry]]) -> tuple[str, str]:
    """The time slots, in order of time, and the tiers. Annotation n has slots 2n-1 and 2n."""
    times: list[tuple[int, int]] = []
    lines = []
    for title, entries in tiers.items():
        lines.append(f'<TIER LINGUISTIC_TYPE_REF="default-lt" TIER_ID="{_escaped(title)}">\n')
        for start, end, value, n in entries:
            times += (start, 2 * n - 1), (end, 2 * n)
            lines.append(
                f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" '
                f'TIME_SLOT_REF1="ts{2 * n - 1}" TIME_SLOT_REF2="ts{2 * n}"><ANNOTATION_VALUE>'
                f"{_escaped(value)}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>\n"
            )
        lines.append("</TIER>\n")
    times.sort()
    slots = [f'<TIME_SLOT TIME_SLOT_ID="ts{n}" TIME_VALUE="{time}"/>\n' for time, n in times]
    return "".join(slots), "".join(lines)


def _descriptor(media: Media) -> str:
    origin = f' TIME_ORIGIN="{round(media.start * 1000)}"' if media.start else ""
    return (
        f'<MEDIA_DESCRIPTOR MEDIA_URL="{_escaped(_legal(media.url))}" '
        f'MIME_TYPE="{media.mime_type}" '
        f'RELATIVE_MEDIA_URL="{_escaped(_legal(media.relative_url))}"{origin}/>\n'
    )
