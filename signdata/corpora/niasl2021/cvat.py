"""The keypoint XML: CVAT 1.1, with a `<track>` for each part and frame."""

import re
import reprlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated, Any
from xml.etree.ElementTree import Element

import numpy as np
from pydantic import Field

from signdata.corpora.niasl2021.models import Landmarks
from signdata.corpora.niasl2021.parts import check_frame_count
from signdata.corpora.niasl2021.raw import Raw, Usually, validate
from signdata.errors import SigndataError
from signdata.formats.json_numbers import UNFIT, numbers_in, parse_lazily
from signdata.limits import MAX_FRAME_SIDE
from signdata.schema.openpose import OPENPOSE_POINTS
from signdata.sources import check_document_size, parse_xml

_Shape = tuple[str, int, bytes]  # The track's label, the frame and the points.

_USUAL_TRACK = re.compile(
    rb"""<track\ id="\d+"\ label="(\w+)">\s*+
      <(\w+)\ frame="(\d{1,9})"(?:\ keyframe="1"\ occluded="0")?\ outside="0"
        (?:\ occluded="0"\ keyframe="1")?\ points="([^"]*+)"(?:\ z_order="\d+"\ />|>\s*+</\2>)\s*+
      <\2\ frame="\d+"(?:\ keyframe="1"\ occluded="0")?\ outside="1"
        (?:\ occluded="0"\ keyframe="1")?\ points="[^"]*+"(?:\ z_order="\d+"\ />|>\s*+</\2>)\s*+
    </track>""",
    re.VERBOSE,
)
_POINTS = {f"{prefix}_keypoints_2d": points for prefix, points in OPENPOSE_POINTS.items()}
_ALL_BUT_SEPARATORS = bytes(set(range(256)) - set(b",;[]"))


class Size(Raw):
    width: Annotated[int, Field(ge=0, le=MAX_FRAME_SIDE)]
    height: Annotated[int, Field(ge=0, le=MAX_FRAME_SIDE)]


class Task(Raw):
    """The name, the size and the range of frames can be those of another video."""

    id: Usually[int] = None
    project: Usually[str] = None
    name: Usually[str] = None
    size: Usually[int] = None
    mode: Usually[str] = None
    start_frame: Usually[int] = None
    stop_frame: Usually[int] = None
    original_size: Size | None = None


class Meta(Raw):
    task: Task | None = None
    source: Usually[str] = None


class KeypointXml(Raw):
    version: Usually[str] = None
    meta: Meta | None = None
    tracks: Landmarks
    """The points of every track, by label and frame. A frame that no track has is NaN."""


def parse_keypoint_xml(data: bytes, name: str) -> KeypointXml:
    check_document_size(len(data), name)
    usual, rest = _lift_usual_tracks(data)
    root = parse_xml(rest, name)
    if root.tag != "annotations":
        raise SigndataError(f"{name} is not CVAT's XML: it starts with <{root.tag}>.")
    try:
        parts = _rows_by_label(chain(usual, _other_tracks(root)))
        tracks = {label: _frames(label, rows) for label, rows in parts.items() if rows}
    except ValueError as error:
        raise SigndataError(f"{name}: {error}. Correct the file, or download it again.") from None
    header = {child.tag: _plain(child) for child in root if child.tag != "track"}
    return validate(KeypointXml, header | {"tracks": tracks}, name)


def _lift_usual_tracks(data: bytes) -> tuple[Iterable[_Shape], bytes]:
    """Take out the tracks that are written the usual way; an XML parser takes thrice as long."""
    pieces = _USUAL_TRACK.split(data)
    between, labels, _, frames, points = (pieces[group::5] for group in range(5))
    # A track might lie in a comment, or the file be damaged and the parser's line be wanted.
    if b"<!" in between[0] or b"".join(between[1:]).strip() != b"</annotations>":
        return (), data
    return zip(map(bytes.decode, labels), map(int, frames), points, strict=True), b"".join(between)


def _other_tracks(root: Element) -> Iterator[_Shape]:
    for track in root.findall("track"):
        for shape in track:
            frame, outside = shape.get("frame", ""), shape.get("outside")
            if outside == "1":  # It only closes the track, with a copy of the points before.
                continue
            if outside != "0" or not frame.isdecimal() or "points" not in shape.attrib:
                raise ValueError(
                    f"track {track.get('id')} has <{shape.tag}> with {reprlib.repr(shape.attrib)}; "
                    "expected a frame number, points, and 0 or 1 for outside"
                )
            yield track.get("label", ""), int(frame), shape.attrib["points"].encode()


def _plain(element: Element) -> Any:
    children = {child.tag: _plain(child) for child in element}
    return children or (element.text or "").strip() or None


def _rows_by_label(shapes: Iterable[_Shape]) -> dict[str, dict[int, bytes]]:
    parts: dict[str, dict[int, bytes]] = {label: {} for label in _POINTS}
    for label, frame, points in shapes:
        if label not in parts:
            raise ValueError(f"a track is labelled {label[:80]!r}, not {' or '.join(parts)}")
        row = points.rstrip().removesuffix(b";")
        if parts[label].setdefault(frame, row) != row:
            raise ValueError(f"two tracks give other points for frame {frame} of {label}")
    return parts


def _frames(label: str, rows: dict[int, bytes]) -> Any:
    """An array if every number is tidy. Otherwise lists, for the model to read or to refuse."""
    count, points = max(rows) + 1, _POINTS[label]
    check_frame_count(count)
    separators = b";".join([b",,"] * points)
    for frame, row in rows.items():
        if row and row.translate(None, _ALL_BUT_SEPARATORS) != separators:
            raise ValueError(f"frame {frame} of {label} is not {points} points of three numbers")
    try:
        text = b"[%b]" % b",".join(rows.values()).replace(b";", b",")
        flat = numbers_in(parse_lazily(text), len(rows) * points * 3)
    except UNFIT:
        texts = (rows.get(frame, b"").decode(errors="replace") for frame in range(count))
        return [row.replace(";", ",").split(",") if row else [] for row in texts]
    numbers = np.full((count, points * 3), np.nan)
    numbers[list(rows)] = flat.reshape(len(rows), -1)
    return numbers
