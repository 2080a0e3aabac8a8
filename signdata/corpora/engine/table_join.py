"""Sample shards from the rows of tables and the keypoints and tiers that they name."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import starmap
from pathlib import PurePosixPath
from typing import NamedTuple

from signdata.corpora.engine.catalog import Catalog
from signdata.corpora.engine.job import Job, Piece
from signdata.corpora.engine.sequences import claim_sequence, note_keypoints, with_keypoints
from signdata.corpora.engine.spool import load_file, load_keypoints, load_skeleton
from signdata.corpora.reader import Rejected, Role, Row, TableReader
from signdata.corpora.report import ABSENT, Kind, Record
from signdata.errors import SigndataError
from signdata.jobs import Task
from signdata.limits import MIB
from signdata.schema import Sample, Shard, Skeleton, Split
from signdata.store import write_sample_shard

SHARD_ROWS = 20_000
SHARD_BYTES = 128 * MIB
# A byte of annotations is as much work as this many of keypoints, which are only copied.
_TIER_FILE_WEIGHT = 16


class _Parts(NamedTuple):
    row: Row
    keypoints: list[Piece]
    tier_file: Piece | None

    @property
    def work(self) -> int:
        tiers = _TIER_FILE_WEIGHT * self.tier_file.size if self.tier_file else 0
        return tiers + sum(piece.size for piece in self.keypoints)


class Written(NamedTuple):
    shard: Shard
    without_tiers: dict[str, str]
    """Why each such sample's file could not be read, by id."""


class TableJoin:
    def __init__(self, job: Job, reader: TableReader, catalog: Catalog) -> None:
        self._job, self._reader, self._catalog = job, reader, catalog
        self._expects_keypoints = next(catalog.shelf(Role.KEYPOINTS), None) is not None
        self._drop_copied_tables()
        # A data set has one skeleton: where the files name theirs, the commonest.
        firsts, counts = dict[str | None, Piece](), Counter[str | None]()
        if reader.skeleton is None:
            for (piece, *_), _ in catalog.shelf(Role.KEYPOINTS):
                firsts.setdefault(piece.facts.get("skeleton"), piece)
                counts[piece.facts.get("skeleton")] += 1
        self._skeleton_hash = max(counts, key=counts.__getitem__, default=None)
        self.skeleton = job.skeleton
        if firsts:
            self.skeleton = load_skeleton(firsts[self._skeleton_hash], self.skeleton)

    def tasks(self) -> Iterator[Task[Written]]:
        waiting: dict[Split, list[_Parts]] = defaultdict(list)
        sizes: Counter[Split] = Counter()
        numbers: Counter[Split] = Counter()

        def task(split: Split) -> Task[Written]:
            rows, size, number = waiting.pop(split), sizes.pop(split), numbers[split]
            numbers[split] += 1
            args = (self._job, split, number, rows, self.skeleton)
            return Task(f"rows-{split}-{number}", write_rows, args, size, local=size < SHARD_BYTES)

        for parts in self._rows():
            split = parts.row.sample.split
            waiting[split].append(parts)
            sizes[split] += parts.work
            if len(waiting[split]) >= SHARD_ROWS or sizes[split] >= SHARD_BYTES:
                yield task(split)
        yield from map(task, list(waiting))

    def note(self, written: Written) -> None:
        for sample_id, reason in written.without_tiers.items():
            record = self._catalog.sample(sample_id)
            record.note_lack("tiers", reason)
            self._catalog.update_sample(record)

    def _drop_copied_tables(self) -> None:
        """An archive often lies beside its unpacked self, which must not double the samples."""
        firsts: dict[tuple[str, str], str] = {}
        for (piece, *_), _ in list(self._catalog.shelf(Role.TABLE)):
            first = firsts.setdefault(
                (piece.facts["hash"], PurePosixPath(piece.key).name), piece.key
            )
            if first != piece.key:
                self._catalog.drop(Role.TABLE, piece.key)
                self._catalog.note(Record("ignored", "table", piece.key, [f"a copy of {first}."]))

    def _rows(self) -> Iterator[_Parts]:
        catalog = self._catalog
        filled: set[str] = set()
        unreadable: set[str] = set()
        for row in self._reader.read_tables(catalog):
            filled.add(row.file)
            if isinstance(row, Rejected):
                kind: Kind = "table" if row.line is None else "sample"
                place = (row.id, row.split, row.line)
                catalog.note(Record("rejected", kind, row.file, [row.reason], *place))
                if kind == "table":
                    unreadable.add(row.file)
                continue
            record = Record.of(row.sample, row.file, row.line, row.remarks)
            for what, reason in row.lacks.items():
                record.note_lack(what, reason)
            pieces = self._keypoints(row, record)
            tier_file = catalog.claim(Role.ATTACHMENT, row.tier_file)[0] if row.tier_file else None
            if catalog.add_sample(record, metadata=row.sample.metadata):
                yield _Parts(row, pieces, tier_file)
        for name in catalog.names(Role.TABLE):
            if name not in unreadable:
                # A table that gave no row of its own may have added to another's.
                empty = name not in filled and (not filled or _is_one_line(catalog.read(name)))
                reasons = ["it has a header and no rows."] if empty else []
                catalog.note(Record("kept", "table", name, reasons))

    def _keypoints(self, row: Row, record: Record) -> list[Piece]:
        pieces = claim_sequence(self._catalog, row.keypoints)
        if pieces and self._skeleton_hash not in (None, pieces[0].facts.get("skeleton")):
            reason = (
                f"its skeleton is not {self.skeleton!r}, which most files have, and a data set "
                "holds one. Convert these samples separately."
            )
            self._catalog.note(Record("rejected", "keypoints", pieces[0].file, [reason]))
            self._catalog.drop(Role.KEYPOINTS, pieces[0].key)
            pieces = []
        if pieces:
            record.has.append("keypoints")
            note_keypoints(record, pieces)
        elif self._expects_keypoints and "keypoints" not in record.lacks:
            record.note_lack("keypoints", ABSENT)
        return pieces


def _is_one_line(table: bytes) -> bool:
    return sum(bool(line.strip(b' \t,;|"')) for line in table.splitlines()) == 1


def write_rows(
    job: Job, split: Split, number: int, rows: list[_Parts], skeleton: Skeleton
) -> Written:
    reader, without_tiers = job.reader, {}
    assert isinstance(reader, TableReader)

    def complete(row: Row, pieces: list[Piece], tier_file: Piece | None) -> Sample:
        sample = row.sample
        if tier_file:
            try:
                tiers = reader.read_tiers(load_file(tier_file), tier_file.key)
                sample = sample.model_copy(update={"tiers": tiers})
            except SigndataError as error:
                without_tiers[sample.id] = str(error)
        if not pieces:
            return sample
        keypoints, repairs = load_keypoints(pieces, skeleton)
        return with_keypoints(sample, keypoints.replace(**row.keypoint_facts or {}), repairs)

    shard = write_sample_shard(job.root, split, number, starmap(complete, rows), skeleton)
    return Written(job.measured(shard), without_tiers)
