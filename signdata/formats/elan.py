"""ELAN files (`.eaf`) as tiers.

Each tier keeps its name. An annotation that depends on another takes its parent's span, or an
equal share of it, and a boundary with no time is placed evenly between its neighbours, as ELAN
shows them.

ELAN has no place for a sign's kind, its further fields or a fraction of a millisecond. An export
keeps those in the header property `signdata`, which is described by `Remarks`.
"""

import math
from collections import defaultdict
from itertools import chain, pairwise
from typing import Any, NamedTuple

from pydantic import Field, ValidationError

from signdata.errors import SigndataError
from signdata.schema import Annotation
from signdata.schema.record import Record
from signdata.sources import parse_xml

REMARKS_PROPERTY = "signdata"

_Element = Any
_Span = tuple[float, float]


class Written(NamedTuple):
    """An annotation as it stands in the file."""

    start: float
    end: float
    """Milliseconds."""
    value: str


class Remarks(Record):
    """Each remark holds only while what it describes has not been edited."""

    annotations: dict[str, tuple[str, Annotation]] = Field(default_factory=dict)
    """By annotation id: the value that was written, and what it stands for."""
    overflow: dict[str, str] = Field(default_factory=dict)
    """Tiers that hold the overlapping annotations of another, which ELAN forbids."""
    captions: dict[str, Written] = Field(default_factory=dict)
    """Tiers that only show the sample's text or its untimed glosses."""
    order: dict[str, list[str]] = Field(default_factory=dict)
    """Annotation ids, for each tier whose annotations were not in order of time."""


def in_milliseconds(start: float, end: float) -> tuple[int, int]:
    """ELAN needs whole milliseconds, from zero on, and an end after the start."""
    first = max(round(start * 1000), 0)
    return first, max(round(end * 1000), first + 1)


def read_elan(data: bytes, name: str) -> dict[str, list[Annotation]]:
    """Every tier of an ELAN file. `name` is what an error calls the file."""
    root = parse_xml(data, name)
    if root.tag != "ANNOTATION_DOCUMENT":
        raise SigndataError(
            f"{name} is not an ELAN file: it begins with <{root.tag}>, not <ANNOTATION_DOCUMENT>."
        )
    try:
        written = _read_tiers(root)
    except KeyError as error:
        raise _damaged(name, f"it needs {error}, which it does not define") from None
    except ValueError as error:
        raise _damaged(name, str(error)) from None
    return _apply(_read_remarks(root, name), written)


def _damaged(name: str, cause: str) -> SigndataError:
    return SigndataError(f"{name} cannot be read: {cause}. Open it in ELAN and save it again.")


def _read_tiers(root: _Element) -> dict[str, dict[str, Written]]:
    """The annotations of each tier, by their ids."""
    header = root.find("HEADER")
    units = "milliseconds" if header is None else header.get("TIME_UNITS", "milliseconds")
    if units != "milliseconds":
        raise ValueError(f"its times are in {units}, not milliseconds")
    spans = _aligned_spans(root)
    _add_referring_spans(root, spans)
    tiers: dict[str, dict[str, Written]] = {}
    for tier in root.findall("TIER"):
        title = tier.attrib["TIER_ID"]
        if title in tiers:
            raise ValueError(f"it has two tiers named {title!r}")
        tiers[title] = {}
        for node in chain.from_iterable(tier.findall("ANNOTATION")):
            key = node.attrib["ANNOTATION_ID"]
            if key not in spans:
                raise ValueError(f"annotation {key} of {title!r} depends on none that has a time")
            if key in tiers[title]:
                raise ValueError(f"it has two annotations with the id {key}")
            start, end = spans[key]
            if end < start:
                raise ValueError(f"annotation {key} of {title!r} ends before it starts")
            tiers[title][key] = Written(start, end, node.findtext("ANNOTATION_VALUE") or "")
    return tiers


def _aligned_spans(root: _Element) -> dict[str, _Span]:
    times: dict[str, float] = {}
    for slot in root.iter("TIME_SLOT"):
        if (value := slot.get("TIME_VALUE")) is not None:
            if not value.strip().isdecimal() or len(value) > 15:
                raise ValueError(f"the time {value!r} is not a whole number of milliseconds")
            times[slot.attrib["TIME_SLOT_ID"]] = int(value)
    slots: dict[str, tuple[str, str]] = {}
    for tier in _parents_first(root):
        own = {
            node.attrib["ANNOTATION_ID"]: (
                node.attrib["TIME_SLOT_REF1"],
                node.attrib["TIME_SLOT_REF2"],
            )
            for node in tier.iter("ALIGNABLE_ANNOTATION")
        }
        if slots.keys() & own.keys():
            raise ValueError(f"it has two annotations with the id {min(slots.keys() & own.keys())}")
        if not all(map(times.__contains__, chain.from_iterable(own.values()))):
            _interpolate(dict(own.values()), times)
        slots.update(own)
    for key, ends in slots.items():
        for slot in ends:
            if slot not in times:
                raise ValueError(f"annotation {key} uses the time slot {slot}, which has no time")
    return {key: (times[start], times[end]) for key, (start, end) in slots.items()}


def _parents_first(root: _Element) -> list[_Element]:
    children = defaultdict(list)
    for tier in root.findall("TIER"):
        children[tier.get("PARENT_REF")].append(tier)
    ordered = children.pop(None, [])
    for tier in ordered:
        ordered.extend(children.pop(tier.attrib["TIER_ID"], []))
    return ordered + [orphan for orphans in children.values() for orphan in orphans]


def _interpolate(following: dict[str, str], times: dict[str, float]) -> None:
    """Spread each run of untimed slots between the timed ones at its ends."""
    for first in [slot for slot in following if slot in times]:
        run = [following.pop(first)]
        while run[-1] not in times and run[-1] in following:
            run.append(following.pop(run[-1]))
        if run[-1] in times:
            step = (times[run[-1]] - times[first]) / len(run)
            times.update({slot: times[first] + step * n for n, slot in enumerate(run[:-1], 1)})


def _add_referring_spans(root: _Element, spans: dict[str, _Span]) -> None:
    families = defaultdict(list)
    for tier in root.findall("TIER"):
        siblings = defaultdict(list)
        for node in tier.iter("REF_ANNOTATION"):
            siblings[node.attrib["ANNOTATION_REF"]].append(node)
        for parent, nodes in siblings.items():
            families[parent].append(_in_sequence(nodes))
    timed = list(spans)
    for parent in timed:
        start, end = spans[parent]
        for keys in families.pop(parent, []):
            if repeated := [key for key in keys if key in spans]:
                raise ValueError(f"it has two annotations with the id {repeated[0]}")
            edges = [start + (end - start) * n / len(keys) for n in range(len(keys))]
            spans.update(zip(keys, pairwise([*edges, end]), strict=True))
            timed.extend(keys)


def _in_sequence(nodes: list[_Element]) -> list[str]:
    """The ids of siblings, each of which may name the one before it."""
    after = {node.get("PREVIOUS_ANNOTATION"): node.attrib["ANNOTATION_ID"] for node in nodes}
    keys: list[str] = []
    while (key := after.pop(keys[-1] if keys else None, None)) is not None:
        keys.append(key)
    return keys if len(keys) == len(nodes) else [node.attrib["ANNOTATION_ID"] for node in nodes]


def _read_remarks(root: _Element, name: str) -> Remarks:
    text = root.findtext(f"HEADER/PROPERTY[@NAME='{REMARKS_PROPERTY}']")
    try:
        return Remarks.model_validate_json(text or "{}")
    except ValidationError:
        raise SigndataError(
            f"{name} has a header property {REMARKS_PROPERTY!r} that this release cannot read. "
            "Export the file again, or delete that property to read the bare tiers."
        ) from None


def _apply(remarks: Remarks, tiers: dict[str, dict[str, Written]]) -> dict[str, list[Annotation]]:
    merged: dict[str, dict[str, Written]] = defaultdict(dict)
    for title, written in tiers.items():
        if title not in remarks.captions or list(written.values()) != [remarks.captions[title]]:
            merged[remarks.overflow.get(title, title)].update(written)
    restored = {}
    for title, written in merged.items():
        annotations = {key: _restore(now, remarks, key) for key, now in written.items()}
        keys = remarks.order.get(title, [])
        if set(keys) != annotations.keys():
            keys = sorted(annotations, key=lambda key: annotations[key].start)
        restored[title] = [annotations[key] for key in keys]
    return restored


def _restore(now: Written, remarks: Remarks, key: str) -> Annotation:
    span = {"start": now.start / 1000, "end": now.end / 1000}
    then, annotation = remarks.annotations.get(key, (None, None))
    if then is None or annotation is None:
        return Annotation(start=span["start"], end=span["end"], label=now.value)
    finite = math.isfinite(1000 * annotation.start + 1000 * annotation.end)
    in_place = finite and now[:2] == in_milliseconds(annotation.start, annotation.end)
    if now.value == then:
        return annotation if in_place else annotation.model_copy(update=span)
    # Respelled in place, it is still that sign; moved too, its id may be a new annotation's.
    if in_place:
        return annotation.model_copy(update={"label": now.value})
    return Annotation(start=span["start"], end=span["end"], label=now.value)
