"""Everything that the walk found, in SQLite, so that memory stays flat however it was ordered.

It is rebuilt from the tasks' receipts at every start, and so needs no journal.
"""

import posixpath
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import orjson

from signdata.corpora.engine.copies import one_sequence, same_content, unpacked_names
from signdata.corpora.engine.job import Piece
from signdata.corpora.engine.path_index import PathIndex
from signdata.corpora.engine.spool import load_file
from signdata.corpora.engine.takes import Take
from signdata.corpora.reader import Role
from signdata.corpora.report import Kind, Record
from signdata.errors import SigndataError
from signdata.schema import SPLITS, Clip, Recording

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA locking_mode = EXCLUSIVE;
CREATE TABLE pieces (
    shelf TEXT, key TEXT, view TEXT, whole_file TEXT, piece BLOB, used INTEGER DEFAULT 0
);
CREATE INDEX pieces_by_key ON pieces (shelf, key, view);
CREATE TABLE takes (
    key TEXT, view TEXT, take BLOB, fault TEXT,
    asked INTEGER DEFAULT 0, used INTEGER DEFAULT 0, PRIMARY KEY (key, view)
);
CREATE TABLE samples (
    id TEXT UNIQUE, split INTEGER, shard TEXT, row INTEGER, record BLOB, metadata BLOB
);
CREATE INDEX samples_by_shard ON samples (shard);
CREATE INDEX samples_by_split ON samples (split);
CREATE TABLE clips (id TEXT PRIMARY KEY, clips BLOB);
CREATE TABLE notes (record BLOB, rejected_file TEXT);
CREATE INDEX notes_by_file ON notes (rejected_file) WHERE rejected_file IS NOT NULL;
"""
# Frames share a shelf with the files that hold whole sequences.
_SHELVES = {Role.POSE_FRAME: Role.KEYPOINTS, Role.VIDEO_FRAME: Role.VIDEO}
_KINDS: dict[Role, Kind] = {Role.TABLE: "table", Role.KEYPOINTS: "keypoints", Role.VIDEO: "video"}


class Catalog:
    """Readers see it as `Found`."""

    def __init__(self, path: Path, strict: bool) -> None:
        path.unlink(missing_ok=True)
        # The workspace's lock guards it; SQLite's own locks fail on some cluster file systems.
        self._sql = sqlite3.connect(f"{path.as_uri()}?nolock=1", uri=True)
        self._sql.executescript(_SCHEMA)
        self._strict = strict
        self._namesakes: dict[Role, PathIndex] = {}
        self._originals: dict[str, str] = {}
        self._table_folders: set[str] | None = None

    def close(self) -> None:
        self._sql.close()

    def note(self, record: Record) -> None:
        """Any line of the report but a stored sample's."""
        rejected_file = record.file if record.status == "rejected" else None
        if self._strict and rejected_file is not None:
            raise SigndataError(f"Stopped by --strict at {record.describe()}")
        self._sql.execute("INSERT INTO notes VALUES (?, ?)", (record.to_json(), rejected_file))

    def was_rejected(self, name: str) -> bool:
        query = "SELECT 1 FROM notes WHERE rejected_file = ?"
        return bool(self._sql.execute(query, [name]).fetchone())

    def notes(self) -> Iterator[Record]:
        return (Record.from_json(row[0]) for row in self._sql.execute("SELECT record FROM notes"))

    def add_sample(
        self, record: Record, shard: str = "", row: int = 0, metadata: object = None
    ) -> bool:
        """False, with a rejection noted, if the id is taken.

        A shard's row can still be dropped, and gives way if it lacks the split that its twin has.
        """
        split, extra = SPLITS.index(record.split), orjson.dumps(metadata)
        values = (record.id, split, shard, row, record.to_json(), extra)
        insert = "INSERT OR {} INTO samples VALUES (?, ?, ?, ?, ?, ?)"
        if self._sql.execute(insert.format("IGNORE"), values).rowcount:
            return True
        kept, lost = self.sample(str(record.id)), record
        if shard and kept.split == "unassigned" != record.split:
            self._sql.execute(insert.format("REPLACE"), values)
            kept, lost = lost, kept
        reasons = [f"the id {kept.id} is also in {kept.place}, which was kept."]
        self.note(Record("rejected", "sample", lost.file, reasons, lost.id, lost.split, lost.line))
        return kept is record

    def sample(self, sample_id: str) -> Record:
        query = "SELECT record FROM samples WHERE id = ?"
        return Record.from_json(self._sql.execute(query, [sample_id]).fetchone()[0])

    def has_sample(self, sample_id: str) -> bool:
        return bool(self._sql.execute("SELECT 1 FROM samples WHERE id = ?", [sample_id]).fetchone())

    def set_metadata(self, json_and_ids: Iterable[tuple[str, str]]) -> None:
        self._sql.executemany("UPDATE samples SET metadata = ? WHERE id = ?", json_and_ids)

    def update_sample(self, record: Record) -> None:
        self._sql.execute(
            "UPDATE samples SET record = ? WHERE id = ?", (record.to_json(), record.id)
        )

    def samples(self) -> Iterator[tuple[Record, Mapping[str, Any]]]:
        """In the data set's order, each with its metadata."""
        rows = self._sql.execute("SELECT record, metadata FROM samples ORDER BY split, rowid")
        return ((Record.from_json(record), orjson.loads(extra) or {}) for record, extra in rows)

    def samples_in(self, shard: str) -> dict[int, Record]:
        """By row."""
        query = "SELECT row, record FROM samples WHERE shard = ? ORDER BY row"
        return {row: Record.from_json(record) for row, record in self._sql.execute(query, [shard])}

    def count(self, table: str) -> int:
        return int(self._sql.execute(f"SELECT count(*) FROM {table}").fetchone()[0])

    def add_pieces(self, pieces: Iterable[Piece]) -> None:
        self._sql.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?, ?, 0)", map(_row, pieces))

    def drop_replaced_files(self) -> None:
        """`tar -u` adds a changed file under its old name, and unpacking leaves the last one."""
        query = """
            SELECT rowid, piece FROM pieces AS old WHERE EXISTS (
                SELECT 1 FROM pieces WHERE rowid > old.rowid AND shelf = old.shelf
                AND key = old.key AND view = old.view AND whole_file = old.whole_file
            ) AND whole_file IS NOT NULL"""
        for number, piece in self._sql.execute(query).fetchall():
            self._sql.execute("DELETE FROM pieces WHERE rowid = ?", [number])
            self._ignore(_piece(piece), "a later file of the same name replaces it.")

    def drop_packed_copies(self) -> None:
        """Where keys are paths, an archive beside its unpacked self has each file under two."""
        # The only takes so far are those that the data set has stored, and they stay.
        query = """
            SELECT DISTINCT key FROM pieces WHERE shelf = ? AND key LIKE '%.%/%'
            AND key NOT IN (SELECT key FROM takes) ORDER BY key"""
        for role in (Role.VIDEO, Role.KEYPOINTS, Role.ATTACHMENT):
            for (key,) in self._sql.execute(query, [role.value]).fetchall():
                self._drop_if_unpacked(role, key)

    def _drop_if_unpacked(self, role: Role, key: str) -> None:
        for name in unpacked_names(key):
            unpacked = self.pieces(role, name)
            if unpacked and same_content(unpacked, packed := self.pieces(role, key)):
                self._originals[key] = name
                self.drop(role, key)
                self._ignore(packed[0], f"a copy of {name}.")
                return

    def _ignore(self, piece: Piece, reason: str) -> None:
        kind = _KINDS.get(_SHELVES.get(piece.role, piece.role), "file")
        self.note(Record("ignored", kind, piece.file, [reason]))

    def pieces(self, role: Role, key: str) -> list[Piece]:
        query = "SELECT piece FROM pieces WHERE shelf = ? AND key = ? ORDER BY view, rowid"
        return [_piece(row[0]) for row in self._sql.execute(query, (role.value, key))]

    def claim(self, role: Role, key: str) -> list[Piece]:
        """The pieces of a key, which from now on count as used."""
        query = "UPDATE pieces SET used = 1 WHERE shelf = ? AND key = ?"
        found = self._sql.execute(query, (role.value, key)).rowcount
        return self.pieces(role, key) if found else []

    def drop(self, role: Role, key: str) -> None:
        self._sql.execute("DELETE FROM pieces WHERE shelf = ? AND key = ?", (role.value, key))

    def shelf(self, role: Role) -> Iterator[tuple[list[Piece], bool]]:
        """The pieces of each key and view, and whether they were used."""
        query = (
            "SELECT key, view, used, piece FROM pieces WHERE shelf = ? ORDER BY key, view, rowid"
        )
        for (_, _, used), rows in groupby(self._sql.execute(query, [role.value]), lambda r: r[:3]):
            yield [_piece(row[3]) for row in rows], bool(used)

    def put_take(self, take: Take) -> None:
        self._sql.execute(
            "INSERT INTO takes (key, view, take, fault) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (key, view) DO UPDATE SET take = excluded.take, fault = excluded.fault",
            (take.key, take.view, orjson.dumps(take), take.fault),
        )

    def fault_of(self, key: str, view: str) -> str | None:
        query = "SELECT fault FROM takes WHERE key = ? AND view = ?"
        fault: str | None = self._sql.execute(query, (key, view)).fetchone()[0]
        return fault

    def drop_take(self, key: str, view: str) -> None:
        self._sql.execute("DELETE FROM takes WHERE key = ? AND view = ?", (key, view))
        self._namesakes.clear()

    def take(self, key: str, view: str) -> Take | None:
        query = "SELECT take FROM takes WHERE key = ? AND view = ?"
        row = self._sql.execute(query, (key, view)).fetchone()
        return Take(**orjson.loads(row[0])) if row else None

    def takes(self) -> Iterator[tuple[Take, bool, bool]]:
        """Each recording, whether a sample asked for it, and whether one uses it."""
        rows = self._sql.execute("SELECT take, asked, used FROM takes ORDER BY key, view")
        return ((Take(**orjson.loads(take)), asked, used) for take, asked, used in rows)

    def clear_clips(self) -> None:
        self._sql.execute("DELETE FROM clips")
        self._sql.execute("UPDATE takes SET used = 0")

    def put_clips(self, sample_id: str, clips: Sequence[Clip]) -> None:
        """Their recordings count as used from now on."""
        places = [(clip.recording.name, clip.recording.view) for clip in clips]
        spans = [(clip.start, clip.end, clip.timing) for clip in clips]
        row = (sample_id, orjson.dumps(list(zip(places, spans, strict=True))))
        self._sql.execute("INSERT INTO clips VALUES (?, ?)", row)
        self._sql.executemany("UPDATE takes SET used = 1 WHERE key = ? AND view = ?", places)

    def clips(self, sample_id: str) -> list[Clip]:
        row = self._sql.execute("SELECT clips FROM clips WHERE id = ?", [sample_id]).fetchone()
        if row is None:
            raise KeyError(sample_id)
        clips = orjson.loads(row[0])
        return [Clip(self.recordings(key)[view], *span) for (key, view), span in clips]

    def ids_with_clips(self) -> Iterator[str]:
        return (row[0] for row in self._sql.execute("SELECT id FROM clips ORDER BY rowid"))

    def names(self, role: Role) -> list[str]:
        if role is Role.VIDEO:
            rows = self._sql.execute("SELECT DISTINCT key FROM takes ORDER BY key")
        else:
            query = "SELECT DISTINCT key FROM pieces WHERE shelf = ? ORDER BY key"
            rows = self._sql.execute(query, [role.value])
        return [key for (key,) in rows]

    def paths_like(self, role: Role, path: str, whole: bool = False) -> dict[str, str]:
        if role not in self._namesakes:
            keys = set(self.names(role))
            copies = [name for name in self._originals if self._original(name) in keys]
            self._namesakes[role] = PathIndex([*keys, *copies])
        return {name: self._original(name) for name in self._namesakes[role].like(path, whole)}

    def _original(self, name: str) -> str:
        while name in self._originals:
            name = self._originals[name]
        return name

    def has_table_in(self, folder: str) -> bool:
        if self._table_folders is None:
            # When only video is being added, the samples alone tell where the tables were.
            tables = self.names(Role.TABLE) or (record.file for record, _ in self.samples())
            self._table_folders = set(map(posixpath.dirname, tables))
        return folder in self._table_folders

    def read(self, name: str) -> bytes:
        return load_file((self.claim(Role.TABLE, name) or self.claim(Role.ATTACHMENT, name))[0])

    def recordings(self, key: str) -> dict[str, Recording]:
        rows = self._sql.execute(
            "SELECT view, take, asked FROM takes WHERE key = ?", [key]
        ).fetchall()
        if not all(asked for *_, asked in rows):
            self._sql.execute("UPDATE takes SET asked = 1 WHERE key = ?", [key])
        return {view: Take(**orjson.loads(take)).recording() for view, take, _ in rows}

    def keypoint_frames(self, key: str) -> int:
        pieces = one_sequence(self.pieces(Role.KEYPOINTS, key))
        return max((int(piece.facts["frames"]) for piece in pieces), default=0)


def _row(piece: Piece) -> tuple[str, str, str, str | None, bytes]:
    shelf = _SHELVES.get(piece.role, piece.role)
    whole_file = piece.file if shelf is piece.role else None
    return shelf.value, piece.key, piece.view, whole_file, orjson.dumps(piece)


def _piece(blob: bytes) -> Piece:
    fields = orjson.loads(blob)
    return Piece(**fields | {"role": Role(fields["role"])})
