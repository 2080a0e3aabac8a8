"""The user's own corpus: `samples.csv` with the files that it names, or just videos."""

import logging
import math
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator

import orjson

from signdata.corpora import cells
from signdata.corpora.reader import Entry, Found, Origin, Rejected, Role, Row, TableReader
from signdata.corpora.references import locate, video_named_after, without_extension
from signdata.errors import SigndataError, UsageError
from signdata.extras import require
from signdata.schema import (
    FRONT_VIEW,
    SPLITS,
    Annotation,
    Clip,
    CorpusInfo,
    Keypoints,
    Repair,
    Sample,
    Split,
    only_split,
    split_named,
)
from signdata.sources import TableRow, read_table
from signdata.store.formula_guard import unguarded
from signdata.video import is_frame_name, is_video_name

logger = logging.getLogger(__name__)

_REQUIRED = ("id", "text")
_FLAGS = ("synthetic", "studio", "complete_dates")
_FIELDS = ("split", "language", "signer", "glosses", "category", "duration", *_FLAGS)
_NAMES = ("id", "signer", "category")
_REFERENCES = ("video", "start", "end", "elan", "pose")

_TABLES = ("samples.csv", "samples.tsv")
_TABLE_ENDINGS = (".csv", ".tsv")
_NUMBERED = re.compile(r"\d\.\w+$")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|합계|총계)\W*", re.IGNORECASE)


class Custom(TableReader):
    expects = "a samples.csv with the columns id and text, or video files"

    def __init__(
        self,
        *,
        language: str | None = None,
        sign_language: str | None = None,
        title: str = "",
        fps: float | None = None,
    ) -> None:
        if fps is not None and not 0 < fps < math.inf:
            raise UsageError(f"--fps must be above 0, not {fps:g}.")
        self.info = CorpusInfo(
            name="custom", title=title, language=language, sign_language=sign_language
        )
        self.frame_rate = fps
        self._given_tables: set[str] = set()

    def note_given(self, names: Iterable[str]) -> None:
        self._given_tables = {name for name in names if name.lower().endswith(_TABLE_ENDINGS)}

    def classify(self, name: str) -> Entry | None:
        folder, _, file = name.rpartition("/")
        file = file.lower()
        if file.endswith(_TABLE_ENDINGS):
            if file in _TABLES or name in self._given_tables:
                return Entry(Role.TABLE, name)
            return Entry(Role.IGNORED, "another table. If it has your texts, name it samples.csv")
        if file.endswith(".eaf"):
            return Entry(Role.ATTACHMENT, name)
        if file.endswith(".pose"):
            # Here it stops the run; later it would fail each file.
            require("exchange", "pose_format")
            return Entry(Role.KEYPOINTS, name)
        if is_video_name(file):
            return Entry(Role.VIDEO, name)
        if folder and is_frame_name(file) and _NUMBERED.search(file):
            return Entry(Role.VIDEO_FRAME, folder)
        return None

    def recognises(self, name: str) -> bool:
        return name.rpartition("/")[2].lower() in _TABLES

    def read_keypoints(self, data: bytes, name: str) -> tuple[Keypoints, list[Repair]]:
        from signdata.formats.pose import read_pose

        return read_pose(data, name), []

    def read_tiers(self, data: bytes, name: str) -> dict[str, list[Annotation]]:
        from signdata.formats.elan import read_elan

        return read_elan(data, name)

    def read_tables(self, found: Found) -> Iterator[Row | Rejected]:
        if not (names := found.names(Role.TABLE)):
            yield from self._untranslated(found)
        for name in names:
            try:
                table = read_table(found.read(name), name, _REQUIRED, (*_FIELDS, *_REFERENCES))
            except SigndataError as error:
                yield Rejected(name, str(error))
                continue
            yield from (Rejected(name, bad.reason, bad.line) for bad in table.bad_rows)
            rows = [_tidied(row) for row in table.rows]
            _warn_of_spellings(rows, name)
            translated = any(row["text"] for row in rows)
            for row in rows:
                try:
                    yield self._sample_row(row, name, found, translated)
                except SigndataError as error:
                    split = split_named(row.get("split"))
                    yield Rejected(name, str(error), row.line, row["id"] or None, split)

    def clips(self, origin: Origin, found: Found) -> list[Clip]:
        key = found.paths_like(Role.VIDEO, origin.file, whole=True).get(origin.file)
        if key is None and "video" in origin.metadata:
            cell = origin.metadata["video"]
            key = locate(found, Role.VIDEO, cell, origin.file) if cell else None
        elif key is None:
            key = video_named_after(found, origin.id)
        if key is None:
            return []
        recording = found.recordings(key)[FRONT_VIEW]
        if is_video_name(key):
            # Asking for the thumbnails beside it reports them as ignored, and not as rejected.
            found.recordings(posixpath.dirname(key))
        start, end = origin.metadata.get("start"), origin.metadata.get("end")
        if (start, end) != (None, None) and recording.info.fps is None:
            raise SigndataError(f"{key} is a folder of frames, so start and end need --fps.")
        return [Clip(recording, start, end)]

    def _untranslated(self, found: Found) -> Iterator[Row]:
        recordings = found.names(Role.VIDEO)
        # Pictures beside a video are its thumbnails, not frames.
        thumbnails = {posixpath.dirname(name) for name in recordings if is_video_name(name)}
        videos = [name for name in recordings if name not in thumbnails]
        paths = [without_extension(name) for name in videos]
        stems = [posixpath.basename(path) for path in paths]
        ids = next(ids for ids in (stems, paths, videos) if len(set(ids)) == len(videos))
        for sample_id, name in zip(ids, videos, strict=True):
            sample = Sample(id=sample_id, split=_split_by_folder(name), language=self.info.language)
            yield Row(sample, name)

    def _sample_row(self, row: TableRow, table: str, found: Found, translated: bool) -> Row:
        if not row["id"]:
            raise SigndataError("the id is empty.")
        if _is_total(row):
            raise SigndataError("this row sums up the others. If it is a sample, change its id.")
        stated = row.cells.get("split", _split_by_folder(table))
        split = split_named(stated or "unassigned")
        remarks = () if split else (f"split {row['split']!r} is not one of {', '.join(SPLITS)}.",)
        start, end = cells.span(row, "start", "end")
        known = (*_REQUIRED, *(field for field in _FIELDS if split or field != "split"))
        metadata = {column: cell for column, cell in row.cells.items() if column not in known}
        times = {key: time for key, time in (("start", start), ("end", end)) if key in metadata}

        lacks = {"text": "the cell is empty."} if translated and not row["text"] else {}
        elan = pose = None
        try:
            elan = row.get("elan") and locate(found, Role.ATTACHMENT, row["elan"], table)
        except SigndataError as error:
            lacks["tiers"] = str(error)
        try:
            pose = row.get("pose") and locate(found, Role.KEYPOINTS, row["pose"], table)
        except SigndataError as error:
            lacks["keypoints"] = str(error)

        sample = Sample(
            id=row["id"],
            split=split or "unassigned",
            text=row["text"] or None,
            language=row.get("language") or self.info.language,
            signer=row.get("signer") or None,
            category=row.get("category") or None,
            synthetic=cells.flag(row, "synthetic"),
            studio=cells.flag(row, "studio"),
            complete_dates=cells.flag(row, "complete_dates"),
            duration=cells.seconds(row, "duration") or (end and round(end - (start or 0), 6)),
            glosses=_glosses(row.get("glosses")),
            metadata={**metadata, **times},
        )
        return Row(
            sample,
            table,
            row.line,
            pose or None,
            lacks=lacks,
            remarks=remarks,
            tier_file=elan or None,
        )


def _split_by_folder(name: str) -> Split:
    """The source's own name does not count: many a scratch folder is called `test`."""
    return only_split(name.split("/")[1:-1]) or "unassigned"


def _tidied(row: TableRow) -> TableRow:
    plain = {column: unguarded(cell) for column, cell in row.cells.items()}
    names = {key: unicodedata.normalize("NFC", plain[key]) for key in _NAMES if key in plain}
    return TableRow(row.line, plain | names)


def _is_total(row: TableRow) -> bool:
    """A spreadsheet's last row: the word, and otherwise nothing but numbers."""
    others = (cell for column, cell in row.cells.items() if column != "id")
    return bool(_TOTAL.fullmatch(row["id"])) and not any(map(str.isalpha, "".join(others)))


def _warn_of_spellings(rows: list[TableRow], table: str) -> None:
    """One signer under two names would stand on both sides of a split by signer."""
    for column in ("signer", "category"):
        first: dict[str, str] = {}
        for value in dict.fromkeys(row.get(column) for row in rows):
            plain = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
            if first.setdefault(plain, value) != value:
                advice = "They count as two; if they are one, spell them alike."
                logger.warning(
                    "%s has %s %r and %r. %s", table, column, first[plain], value, advice
                )


def _glosses(cell: str) -> list[str]:
    """Separated by spaces or, where a gloss holds one, a JSON list."""
    if not cell.startswith('["'):
        return cell.split()
    try:
        glosses = orjson.loads(cell)
    except orjson.JSONDecodeError:
        glosses = None
    if not glosses or not all(isinstance(gloss, str) for gloss in glosses):
        raise SigndataError("glosses starts like a JSON list, but is not a list of strings.")
    return list(glosses)
