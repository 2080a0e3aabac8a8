"""The user's own corpus: a table with the files that it names, or just videos."""

import logging
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import orjson

from signdata.corpora import cells
from signdata.corpora.file_names import stem_of, without_extension
from signdata.corpora.own_recordings import OwnRecordings, lasting_names, split_by_folder
from signdata.corpora.reader import Entry, Found, Rejected, Role, Row
from signdata.errors import SigndataError, UsageError, some_of
from signdata.limits import MAX_SAMPLE_FRAMES
from signdata.schema import FRONT_VIEW, SPLITS, Sample, Split, split_named
from signdata.sources import MissingColumnsError, Table, TableRow, read_table
from signdata.store.formula_guard import unguarded
from signdata.video import is_video_name

logger = logging.getLogger(__name__)

_REQUIRED = ("id", "text")
_FLAGS = ("synthetic", "studio", "complete_dates")
_FIELDS = ("split", "language", "signer", "glosses", "category", "duration", *_FLAGS)
_NAMES = ("id", "signer", "category")
_SPANS = (
    ("start", "end"),
    ("start_ms", "end_ms"),
    ("start_frame", "end_frame"),
    ("first_frame", "last_frame"),
)
_BOX = ("crop_x", "crop_y", "crop_width", "crop_height")
_OPTIONAL = (
    *(*_FIELDS, "video", "elan", "pose", "recording", "crop", *_BOX),
    *(column for pair in _SPANS for column in pair),
)

_TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".txt")
_TABLES = tuple(f"samples{ending}" for ending in _TABLE_ENDINGS)
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|합계|총계)\W*", re.IGNORECASE)
_EDGE_WORDS = (
    re.compile(r"start|begin|onset|anfang|d[eé]but|시작|^(from|in|t0|von)(time)?$"),
    re.compile(
        r"(^|time|frame|clip|sign|video|sentence|segment|^t)(end|stop)|offset|종료|^(to|out|t1|bis|fin)(time)?$"
    ),
)
_TIME = re.compile(r"-?[\d:.,; ]+(ms|s)?")


class Custom(OwnRecordings):
    name = "custom"
    typed_times = True
    expects = "a samples.csv with the columns id and text, or video files"

    def __init__(
        self,
        *,
        language: str | None = None,
        sign_language: str | None = None,
        title: str = "",
        fps: float | None = None,
        shared_files: bool = False,
        columns: Mapping[str, str] | Sequence[str] = (),
    ) -> None:
        """`columns` gives the table's name for each of ours; an empty one says that it has none."""
        super().__init__(language, sign_language, title, fps, shared_files)
        self._columns = cells.pairs(columns, "--column", "OURS=THEIRS")
        known = (*_REQUIRED, *_OPTIONAL)
        if unknown := [c for c in self._columns if c not in known and not c.startswith("video_")]:
            raise UsageError(
                f"--column {unknown[0]}=... names no column that signdata reads. Ours comes first, "
                f"and is one of {some_of(known, 40)} and video_NAME."
            )
        self._given_tables: set[str] = set()

    def note_given(self, names: Iterable[str]) -> None:
        self._given_tables = {name for name in names if name.lower().endswith(_TABLE_ENDINGS)}

    def classify(self, name: str) -> Entry | None:
        if not name.lower().endswith(_TABLE_ENDINGS):
            return super().classify(name)
        if self.recognises(name) or name in self._given_tables:
            return Entry(Role.TABLE, name)
        reason = "another table. If it has your texts, name it samples.csv, or give it as a source"
        return (
            None if name.lower().endswith(".txt") or "/~$" in name else Entry(Role.IGNORED, reason)
        )

    def recognises(self, name: str) -> bool:
        return name.rpartition("/")[2].lower() in _TABLES

    def read_tables(self, found: Found) -> Iterator[Row | Rejected]:
        if not (names := found.names(Role.TABLE)):
            yield from self._untranslated(found)
        for name in names:
            try:
                table = self._table(found.read(name), name)
            except SigndataError as error:
                yield Rejected(name, str(error))
                continue
            yield from (Rejected(name, bad.reason, bad.line) for bad in table.bad_rows)
            rows = [_tidied(row) for row in table.rows]
            _warn_of_spellings(rows, name)
            translated = any(row["text"] for row in rows)
            spans = [pair for pair in _SPANS if {*pair} & {*table.columns}]
            for row in rows:
                try:
                    yield self._row(row, name, spans, translated)
                except SigndataError as error:
                    split = split_named(row.get("split"))
                    yield Rejected(name, str(error), row.line, row["id"] or None, split)

    def _table(self, data: bytes, name: str) -> Table:
        renamed = {ours: theirs for ours, theirs in self._columns.items() if theirs}
        optional = [column for column in _OPTIONAL if self._columns.get(column) != ""]
        try:
            table = read_table(data, name, _REQUIRED, optional, renamed=renamed)
        except MissingColumnsError as error:
            cure = " Or say which is which, as in --column text=SENTENCE." * (not renamed)
            raise SigndataError(f"{error}{cure}") from None
        unread = [column for column in table.columns if self._columns.get(column) == ""]
        for row in table.rows if unread else ():
            row.cells.update({f"{column} (unread)": row.cells.pop(column) for column in unread})
        table.columns[:] = [f"{c} (unread)" if c in unread else c for c in table.columns]
        self._refuse_lookalikes(table)
        return table

    def _refuse_lookalikes(self, table: Table) -> None:
        """A span or a video under another name would be passed over, and every row look right."""
        ours = {*table.columns, *self._columns}
        others = {
            column: [row[column] for row in table.rows[:200] if row[column]]
            for column in table.columns
            if column not in (*_REQUIRED, *_OPTIONAL) and "(unread)" not in column
        }
        guesses: dict[str, str] = {}
        for edge, words in enumerate(_EDGE_WORDS):
            for column, own in others.items() if ours.isdisjoint(p[edge] for p in _SPANS) else ():
                plain = re.sub(r"[\W_]", "", column.lower())
                if (
                    words.search(plain)
                    and own
                    and 2 * sum(map(bool, map(_TIME.fullmatch, own))) > len(own)
                ):
                    unit = 2 if "frame" in plain else 1 if re.search("ms(ec)?$|milli", plain) else 0
                    guesses.setdefault(_SPANS[unit][edge], column)
        for column, own in others.items() if "video" not in ours else ():
            is_view = re.fullmatch(
                r"video[ _-](?!(path|file|filename|name)$)\w+", column, re.IGNORECASE
            )
            if (
                own
                and all(is_video_name(cell) and "://" not in cell for cell in own)
                and not is_view
            ):
                guesses.setdefault("video", column)
        if guesses:
            options = " ".join(
                f"--column {own}={_quoted(column)}" for own, column in guesses.items()
            )
            without = " ".join(f"--column {own}=" for own in guesses)
            raise SigndataError(
                f"{table.name} has {some_of(guesses.values())}, which signdata does not read under "
                f"that name. If they say which part of which video a row shows, add {options}. "
                f"If not, add {without}"
            )

    def _untranslated(self, found: Found) -> Iterator[Row | Rejected]:
        recordings = [name for name in found.names(Role.VIDEO) if name[-4:].lower() != ".gif"]
        # Pictures beside a video are its thumbnails, not frames.
        thumbnails = {posixpath.dirname(name) for name in recordings if is_video_name(name)}
        videos = [name for name in recordings if name not in thumbnails]
        paths = [without_extension(name) for name in videos]
        stems = [posixpath.basename(path) for path in paths]
        forms = [ids for ids in (stems, paths, videos) if len(set(ids)) == len(videos)]
        stored = {name: own[0].id for name, own in found.stored().items()}
        choices = dict(zip(videos, zip(*forms, strict=True), strict=True))
        for name, sample_id in lasting_names(choices, stored).items():
            if (frames := found.recordings(name)[FRONT_VIEW].info.frames or 0) > MAX_SAMPLE_FRAMES:
                found.claim(Role.VIDEO, name)
                reason = f"it has {frames:,} frames, and the limit is {MAX_SAMPLE_FRAMES:,}."
                yield Rejected(name, f"{reason} Give a table of its sentences.", id=sample_id)
            else:
                split = split_by_folder(name)
                yield Row(Sample(id=sample_id, split=split, language=self.info.language), name)

    def _row(
        self, row: TableRow, table: str, spans: list[tuple[str, str]], translated: bool
    ) -> Row:
        own = row.cells
        if not own["id"]:
            raise SigndataError("the id is empty.")
        if _is_total(row):
            raise SigndataError("this row sums up the others. If it is a sample, change its id.")
        split = split_named((own["split"] if "split" in own else _split_of(table)) or "unassigned")
        remarks = () if split else (f"split {row['split']!r} is not one of {', '.join(SPLITS)}.",)
        metadata: dict[str, Any] = {c: cell for c, cell in own.items() if c not in _OWN_FIELDS}
        if not split:
            metadata["split"] = own["split"]
        duration = cells.seconds(row, "duration") if "duration" in own else None
        if spans:
            metadata |= _span(row, spans)
            if duration and metadata.get("start") is not None and metadata.get("end") is None:
                metadata["end"] = round(metadata["start"] + duration, 6)
            if end := metadata.get("end"):
                duration = duration or round(end - (metadata.get("start") or 0), 6)
            if metadata.get("video") and any(row.get(column) for pair in spans for column in pair):
                metadata.setdefault("recording", without_extension(metadata["video"]))
        if own.get("crop") or "crop_x" in own:
            metadata["crop"] = cells.box(row, "crop", _BOX)
        sample = Sample(
            id=own["id"],
            split=split or "unassigned",
            text=own["text"] or None,
            language=own.get("language") or self.info.language,
            signer=own.get("signer") or None,
            category=own.get("category") or None,
            duration=duration,
            glosses=_glosses(own.get("glosses", "")),
            metadata=metadata,
            **{flag: cells.flag(row, flag) for flag in _FLAGS if flag in own},
        )
        lacks = {"text": "the cell is empty."} if translated and not own["text"] else {}
        return Row(sample, table, row.line, lacks=lacks, remarks=remarks)


_OWN_FIELDS = {*_REQUIRED, *_FIELDS}


def _split_of(table: str) -> Split:
    """As in `train.csv`, or else `train/samples.csv`."""
    return split_named(stem_of(table)) or split_by_folder(table)


def _span(row: TableRow, spans: list[tuple[str, str]]) -> dict[str, Any]:
    """As `start` and `end` in seconds, or as `start_frame` and `end_frame`. Seconds come first."""
    filled = [pair for pair in spans if any(map(row.get, pair))]
    first, last = pair = (filled or spans)[0]
    if len(filled) > 1 and not all(map(row.get, pair)):
        raise SigndataError(
            f"its span is partly in {some_of(pair)} and partly in {some_of(filled[1])}."
        )
    unread = {column: row.get(column) for column in _SPANS[2] if column in row.cells}
    if "frame" not in first:
        times = cells.span(row, first, last)
        scale = 1000 if first == "start_ms" else 1
        seconds = {"start": times[0] and times[0] / scale, "end": times[1] and times[1] / scale}
        return unread | {
            key: time for key, time in seconds.items() if key in row.cells or scale > 1
        }
    start, end = cells.frames(row, first, last, counted_from=first == "first_frame")
    return {"start_frame": start, "end_frame": end} | dict.fromkeys(
        {"start", "end"} & row.cells.keys()
    )


def _quoted(column: str) -> str:
    return column if column.isidentifier() else repr(column)


def _tidied(row: TableRow) -> TableRow:
    own = row.cells
    for column, cell in own.items():
        if cell[:1] == "'":
            own[column] = cell = unguarded(cell)
        if column in _NAMES and not cell.isascii():
            own[column] = unicodedata.normalize("NFC", cell)
    return row


def _is_total(row: TableRow) -> bool:
    """A spreadsheet's last row: the word, and otherwise nothing but numbers."""
    if not _TOTAL.fullmatch(row.cells["id"]):
        return False
    others = (cell for column, cell in row.cells.items() if column != "id")
    return not any(map(str.isalpha, "".join(others)))


def _warn_of_spellings(rows: list[TableRow], table: str) -> None:
    """Both are stored as written, so selecting one does not select the other."""
    for column in ("signer", "category"):
        first: dict[str, str] = {}
        for value in dict.fromkeys(row.get(column) for row in rows):
            plain = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
            if first.setdefault(plain, value) != value:
                advice = "Each is stored as written; if they are one, spell them alike."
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
