"""What the readers of users' own corpora share: rows that name videos, and the files beside those.

A row says in its sample's `metadata` which `video` it shows, and any `video_NAME` for further
cameras, from `start` to `end`. That is all it takes to find its video again at a later time.
"""

import logging
import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count
from typing import Any

from signdata.corpora.file_names import stem_of, without_extension
from signdata.corpora.matches import Cell
from signdata.corpora.reader import (
    ClipFinder,
    Entry,
    Found,
    Origin,
    Outline,
    Role,
    Row,
    TableReader,
    TierCut,
)
from signdata.corpora.references import References
from signdata.errors import SigndataError, UsageError, some_of
from signdata.extras import require
from signdata.formats.elan import TIER_TYPES, EditedExport, describe_tiers, link_to, read_elan
from signdata.schema import (
    FRONT_VIEW,
    Clip,
    CorpusInfo,
    Keypoints,
    Recording,
    Repair,
    Span,
    Split,
    TierFile,
    only_split,
    split_named,
)
from signdata.schema.media import front_clip
from signdata.video import is_frame_name, is_video_name

logger = logging.getLogger(__name__)

_NUMBERED = re.compile(r"\d\.\w+$")
_VIEW_COLUMN = re.compile(r"video[ _-](\w+)", re.IGNORECASE)
NOT_A_VIEW = {"id", "name", "url", "link", "path", "file", "filename", "title", "source"}
# Annotators' last boundary may pass the last frame by a little.
_SLACK_SECONDS = 0.25
_NEEDS_RATE = "its span is in frames, which needs its video or --fps."


class OwnRecordings(TableReader):
    name: str
    links = False
    """Whether a video's path may be another machine's, of which only the last step counts."""

    def __init__(
        self,
        language: str | None,
        sign_language: str | None,
        title: str,
        fps: float | None,
        shared_files: bool,
    ) -> None:
        """With `shared_files`, tables in several folders that name one file all mean that one."""
        if fps is not None and not 0 < fps < math.inf:
            raise UsageError(f"--fps must be above 0, not {fps:g}.")
        self.info = CorpusInfo(
            name=self.name, title=title, language=language, sign_language=sign_language
        )
        self.frame_rate, self.shared_files = fps, shared_files

    def classify(self, name: str) -> Entry | None:
        folder, _, file = name.rpartition("/")
        file = file.lower()
        if without_extension(file) != file:
            return Entry(Role.VIDEO, name)
        if file.endswith(".eaf"):
            return Entry(Role.ATTACHMENT, name)
        if file.endswith(".pose"):
            # Here it stops the run; later it would fail each file.
            require("exchange", "pose_format")
            return Entry(Role.KEYPOINTS, name)
        if folder and is_frame_name(file) and _NUMBERED.search(file):
            return Entry(Role.VIDEO_FRAME, folder)
        return None

    def read_keypoints(self, data: bytes, name: str) -> tuple[Keypoints, list[Repair]]:
        from signdata.formats.pose import read_pose

        return read_pose(data, name, one_sample=False), []

    def read_tiers(self, data: bytes, name: str) -> TierFile:
        return read_elan(data, name)

    def outline(self, file: TierFile) -> Outline:
        edits = file.edits.items() if isinstance(file, EditedExport) else ()
        return super().outline(file)._replace(edits=[(key, *values) for key, values in edits])

    def clip_finder(self, origins: Sequence[Origin], found: Found) -> ClipFinder:
        keys = set(found.names(Role.VIDEO))
        for key in keys:
            if key[-4:].lower() == ".gif":
                found.claim(Role.VIDEO, key)
            elif (folder := posixpath.dirname(key)) in keys and is_video_name(key):
                found.claim(Role.VIDEO, folder)  # Pictures beside a video are its thumbnails.
        names = {name for shape in {tuple(o.metadata) for o in origins} for name in shape}
        views = {
            name: view[1].lower()
            for name in sorted(names)
            if (view := _VIEW_COLUMN.fullmatch(name)) and view[1].lower() not in NOT_A_VIEW
        }
        named = [origin for origin in origins if origin.file not in keys]
        further = {
            name: [c for o in named if (c := _cell(o, name, view))] for name, view in views.items()
        }
        main = {o.id: _cell(o, "video", default=self._namesake(o)) for o in named}
        every = chain(filter(None, main.values()), *further.values())

        def divided() -> set[str]:
            cells = ((o, _cell(o, name)) for o in named for name in views)
            return _divided_among_splits(chain(((o, main[o.id]) for o in named), cells))

        videos = References(
            found,
            Role.VIDEO,
            every,
            partial(self._address, found),
            links=self.links,
            shared=self.shared_files,
            divided=divided,
        )
        for name, own in further.items():
            if not any(videos.get(c) or without_extension(c.text) != c.text for c in own):
                del views[name]  # Such as video_quality.
        any_video = any(found.files(Role.VIDEO))
        if self.links and not any_video:
            _warn_of_absent_videos(chain(filter(None, main.values()), *further.values()))

        def clip(origin: Origin, key: str, view: str) -> Clip:
            found.claim(Role.VIDEO, key)
            recording = found.recordings(key)[FRONT_VIEW]
            recording = recording if view == FRONT_VIEW else replace(recording, view=view)
            crop = origin.metadata.get("crop") if view == FRONT_VIEW else None
            span = _span_in(recording, origin.metadata, found)
            return Clip(recording, *span, None, tuple(crop) if isinstance(crop, list) else None)

        def clips(origin: Origin, lacking: Callable[[str], None]) -> list[Clip]:
            if origin.file in keys:
                return [clip(origin, origin.file, FRONT_VIEW)]
            front = main[origin.id]
            # Without a column for it, a sample need not have a video.
            if (
                front
                and "video" not in origin.metadata
                and not videos.get(front)
                and (views or not videos.namesakes(front))
            ):
                front = None
            made: list[Clip] = []
            for cell in filter(None, [front, *(_cell(origin, *each) for each in views.items())]):
                try:
                    key = videos.key(cell)
                    if made and any(key == other.recording.name for other in made):
                        raise SigndataError(f"{key} cannot be the view {cell.view} too.")
                    made.append(clip(origin, key, cell.view))
                except SigndataError as error:
                    if any_video or not self.links:
                        lacking(str(error))
            if made and self.links and not front:
                lacking(
                    "several videos are linked, and none is known to show this signer, so there is "
                    "no front view. Say which does with --camera WHO=VIDEO."
                )
            return made

        return clips

    def _address(self, found: Found, cell: Cell) -> str | None:
        """Where the video of a cell lay in full, if its file says that too."""
        return None

    def _namesake(self, origin: Origin) -> str:
        """What a video is called if the row names none: as its id, or as its ELAN file."""
        return stem_of(origin.file) if self.links else origin.id

    def fit_rows(self, rows: Sequence[tuple[Row, Sequence[Clip]]], found: Found) -> Iterator[Row]:
        """Give each row its span, and the `.pose` and ELAN files that it names or lies beside."""
        files = {
            column: _Companions(found, role, column, rows, self)
            for column, role in (("pose", Role.KEYPOINTS), ("elan", Role.ATTACHMENT))
        }
        spans: dict[str | None, set[float | None]] = {}
        for row, clips in rows if found.names(Role.ATTACHMENT) else ():
            if row.tiers:
                continue
            span = clips[0].start if clips else row.sample.metadata.get("start")
            spans.setdefault(files["elan"].get(row, clips), set()).add(span)
        for row, clips in rows:
            metadata, lacks = row.sample.metadata, dict(row.lacks)
            clip = front_clip(clips)
            changes: dict[str, Any] = {}
            keypoints, tiers = None, row.tiers
            span = Span.of(clip.start, clip.end) if clip else self._span_without_video(metadata)
            try:
                keypoints = files["pose"].key(row, clips)
                if keypoints and span is None:
                    keypoints, lacks["keypoints"] = None, _NEEDS_RATE
            except SigndataError as error:
                lacks["keypoints"] = str(error)
            try:
                if not tiers and (key := files["elan"].key(row, clips)):
                    outline = found.outline(key)
                    video = clip.recording.name if clip else metadata.get("video", row.sample.id)
                    own = _tier_span(outline, key, span, video, len(spans[key]) > 1)
                    tiers = TierCut(key, own)
                    for name, old, new in outline.edits if own.whole else ():
                        if (cell := getattr(row.sample, name)) == old:
                            changes[name] = new
                        elif cell and cell != new:
                            lacks[name] = f"its cell and {key} were both edited. Make them agree."
                    if types := describe_tiers(outline.tiers):
                        changes["metadata"] = metadata = metadata | {TIER_TYPES: types}
            except SigndataError as error:
                lacks["tiers"] = str(error)
            span = span or Span()
            shown = clip.duration if clip and not span.whole else None
            if shown and (row.sample.duration or 0) > shown + 1e-3:
                changes["duration"] = round(shown, 6)
            if shown and tiers and not tiers.span.whole and tiers.span.length > shown + 1e-3:
                tiers = tiers._replace(span=Span(0, shown).shifted(tiers.span.start))
            if changes or keypoints or tiers or lacks or not span.whole:
                sample = row.sample.model_copy(update=changes) if changes else row.sample
                row = replace(
                    row, sample=sample, keypoints=keypoints, tiers=tiers, lacks=lacks, span=span
                )
            yield row

    def _span_without_video(self, metadata: Mapping[str, Any]) -> Span | None:
        if not _in_frames(metadata):
            return Span.of(*_seconds(metadata))
        if not (rate := self.frame_rate):
            return None
        first, stop = metadata["start_frame"], metadata["end_frame"]
        return Span.of(first and first / rate, stop and stop / rate)


class _Companions:
    """The files of one kind that rows name in a column or, without it, that bear a video's name."""

    def __init__(
        self,
        found: Found,
        role: Role,
        column: str,
        rows: Sequence[tuple[Row, Sequence[Clip]]],
        reader: OwnRecordings,
    ) -> None:
        self._column = column
        self._beside = {without_extension(key, role): key for key in found.names(role)}
        wanted = self._beside or any(column in row.sample.metadata for row, _ in rows[:1])
        videos = {
            cell: front.recording.fingerprint if (front := front_clip(clips)) else None
            for row, clips in (rows if wanted else ())
            if (cell := self._cell(row)).text
        }
        self._references = References(
            found, role, videos, videos.get, links=reader.links, shared=reader.shared_files
        )

    def _cell(self, row: Row) -> Cell:
        return Cell(row.file, self._text(row), row.sample.signer, row.sample.split)

    def _text(self, row: Row) -> str:
        metadata = row.sample.metadata
        if self._column in metadata:
            return str(metadata[self._column] or "")
        if row.tiers and "video" not in metadata:  # An ELAN file that links no video.
            return posixpath.basename(str(metadata["recording"]))
        return without_extension(metadata.get("video", row.sample.id))

    def get(self, row: Row, clips: Sequence[Clip]) -> str | None:
        if not self._beside:
            return None
        if (front := front_clip(clips)) and self._column not in row.sample.metadata:
            key = self._beside.get(without_extension(front.recording.name))
            if key or front.recording.name == row.file:
                return key
        return self._references.get(self._cell(row))

    def key(self, row: Row, clips: Sequence[Clip]) -> str | None:
        """It is a fault only if a file that is named cannot be found."""
        if row.sample.metadata.get(self._column):
            return self._references.key(self._cell(row))
        return self.get(row, clips)


def short_names(files: Sequence[str], stored: Mapping[str, str]) -> dict[str, str]:
    """Each file's name without its extension, or its path if another folder has that name too.

    A file keeps the one that it is `stored` under, whichever others come and go.
    """
    paths = {file: posixpath.splitext(file)[0] for file in files}
    folders = Counter(map(posixpath.basename, set(paths.values())))
    choices = {
        path: [stem, path] if folders[stem := posixpath.basename(path)] == 1 else [path]
        for path in paths.values()
    }
    names = lasting_names(choices, {paths[file]: stored[file] for file in files if file in stored})
    return {file: names[path] for file, path in paths.items()}


def lasting_names(
    choices: Mapping[str, Sequence[str]], stored: Mapping[str, str]
) -> dict[str, str]:
    """For each file its `stored` name, or else the first of its choices that no other has."""
    names = {file: stored[file] for file in choices if file in stored}
    taken = set(names.values())
    for file in (file for file in choices if file not in stored):
        numbered = (f"{choices[file][-1]}-{number}" for number in count(2))
        names[file] = next(name for name in chain(choices[file], numbered) if name not in taken)
        taken.add(names[file])
    return {file: names[file] for file in choices}


def id_prefix(sample_id: str) -> str:
    """Without the start in milliseconds, and the number that tells equal starts apart."""
    return re.sub(r"_\d{8,}(_\d{1,7})?$", "", sample_id)


def split_by_folder(name: str) -> Split:
    """The source's own name does not count: many a scratch folder is called `test`."""
    return only_split(name.split("/")[1:-1]) or "unassigned"


def _cell(origin: Origin, column: str, view: str = FRONT_VIEW, default: str = "") -> Cell | None:
    text = origin.metadata.get(column, default)
    if text and isinstance(text, str):
        return Cell(origin.file, text, origin.signer, origin.split, view)
    return None


def _divided_among_splits(cells: Iterable[tuple[Origin, Cell | None]]) -> set[str]:
    """The names of videos that the splits' folders take different spans of.

    Had each split a `1.mp4` of its own, their spans would run side by side.
    """
    rows: dict[str, list[Origin]] = defaultdict(list)
    for origin, cell in cells:
        if cell:
            rows[cell.text].append(origin)

    def is_divided(own: list[Origin]) -> bool:
        folders = [table.split("/")[:-1] for table in {origin.file for origin in own}]
        splits = {next(filter(None, map(split_named, reversed(each))), None) for each in folders}
        if len(splits - {None, "unassigned"}) < len(folders):
            return False
        units = {"_frame" * _in_frames(origin.metadata) for origin in own}
        start, end = (edge + min(units) for edge in ("start", "end"))
        spans = ((o.metadata.get(start) or 0, o.metadata.get(end) or math.inf, o.file) for o in own)
        latest: dict[str, tuple[float, float]] = {}  # The end and the middle of a table's span
        for first, last, table in sorted(spans):
            middle = first if math.isinf(last) else (first + last) / 2
            # Neighbours may overlap as padded ones do, but not by half of either.
            others = (each for other, each in latest.items() if other != table)
            if any(until > middle or centre > first for until, centre in others):
                return False
            latest[table] = max((last, middle), latest.get(table, (0, 0)))
        return len(units) == 1

    return {text for text, own in rows.items() if is_divided(own)}


def _warn_of_absent_videos(cells: Iterable[Cell]) -> None:
    """Annotations are of use alone, so their samples are not incomplete without any video."""
    if names := sorted({posixpath.basename(cell.text) for cell in cells}):
        logger.warning(
            "No video was found in the sources, which call for %s. Repeat the command with the "
            "videos' folder as a further source, or give --video none if you want none.",
            some_of(names, 3),
        )


def _in_frames(metadata: Mapping[str, Any]) -> bool:
    return isinstance(metadata.get("start_frame"), int) or isinstance(
        metadata.get("end_frame"), int
    )


def _seconds(metadata: Mapping[str, Any]) -> tuple[float | None, float | None]:
    return metadata.get("start"), metadata.get("end")


def _span_in(
    recording: Recording, metadata: Mapping[str, Any], found: Found
) -> tuple[float | None, float | None]:
    in_frames = _in_frames(metadata)
    start, end = (
        (metadata["start_frame"], metadata["end_frame"]) if in_frames else _seconds(metadata)
    )
    if not start and end is None:
        return (None if in_frames else start), None
    if not (rate := recording.info.fps):
        raise SigndataError(f"{recording.name} is a folder of frames, so a span needs --fps.")
    offsets = metadata.get("offsets")
    if isinstance(offsets, dict) and (offset := offsets.get(recording.view)):
        start, end = Span.of(start, end).shifted(offset)
        if start < 0:
            raise SigndataError(f"{recording.name} begins {-start:g} s after this sample does.")
    if not in_frames:
        return start, end
    table = found.frame_times(recording)
    last = len(table.times) - 1

    def time(number: float) -> float:
        frame = int(number)
        return table.unrounded(float(table.times[min(frame, last)])) + max(frame - last, 0) / rate

    return time(start or 0), end and time(end)


def _tier_span(outline: Outline, name: str, span: Span | None, video: str, shared: bool) -> Span:
    """The span on the file's own clock. A file may cover the recording, or be cut already."""
    if span is None:
        raise SigndataError(_NEEDS_RATE)
    link = link_to(outline.media, without_extension(video)) if video else None
    if outline.exported and (link is None or abs(link.origin - span.start) < 1e-3) and not shared:
        return Span()
    origins = {link.origin} if link else {each.origin for each in outline.media}
    if len(origins) > 1:
        raise SigndataError(
            f"{name} has different offsets for its videos, and it is unclear which of those is "
            "this sample's. Link that video in ELAN."
        )
    origin = min(origins, default=0.0)
    is_short = outline.end <= span.length + _SLACK_SECONDS
    if link or origin or shared or not span.start or not is_short:
        return span.shifted(-origin)
    if outline.end <= span.start:
        return Span(0, span.length)
    raise SigndataError(
        f"{name} ends at {outline.end:g} s, so its times may count from the start of the recording "
        f"or from that of the span, at {span.start:g} s. Link the video in ELAN, with its offset."
    )
