"""Sample shards from the rows of tables and the keypoints that they name."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from signdata.corpora.engine.catalog import Catalog
from signdata.corpora.engine.job import Job, Piece
from signdata.corpora.engine.sequences import claim_sequence, note_keypoints, with_keypoints
from signdata.corpora.engine.spool import load_keypoints, load_skeleton
from signdata.corpora.reader import Rejected, Role, Row, TableReader
from signdata.corpora.report import ABSENT, Kind, Record
from signdata.jobs import Task
from signdata.limits import MIB
from signdata.schema import Sample, Shard, Skeleton, Split
from signdata.store import write_sample_shard

SHARD_ROWS = 20_000
SHARD_BYTES = 128 * MIB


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

    def tasks(self) -> Iterator[Task[Shard]]:
        waiting: dict[Split, list[tuple[Row, list[Piece]]]] = defaultdict(list)
        sizes: Counter[Split] = Counter()
        numbers: Counter[Split] = Counter()

        def task(split: Split) -> Task[Shard]:
            rows, size, number = waiting.pop(split), sizes.pop(split), numbers[split]
            numbers[split] += 1
            args = (self._job, split, number, rows, self.skeleton)
            return Task(f"rows-{split}-{number}", write_rows, args, size, local=size < SHARD_BYTES)

        for row in self._rows():
            split = row[0].sample.split
            waiting[split].append(row)
            sizes[split] += sum(piece.size for piece in row[1])
            if len(waiting[split]) >= SHARD_ROWS or sizes[split] >= SHARD_BYTES:
                yield task(split)
        yield from map(task, list(waiting))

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

    def _rows(self) -> Iterator[tuple[Row, list[Piece]]]:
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
            if catalog.add_sample(record, metadata=row.sample.metadata):
                yield row, pieces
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
    job: Job, split: Split, number: int, rows: list[tuple[Row, list[Piece]]], skeleton: Skeleton
) -> Shard:
    def complete(row: Row, pieces: list[Piece]) -> Sample:
        if not pieces:
            return row.sample
        keypoints, repairs = load_keypoints(pieces, skeleton)
        return with_keypoints(row.sample, keypoints.replace(**row.keypoint_facts or {}), repairs)

    samples = (complete(*row) for row in rows)
    return job.measured(write_sample_shard(job.root, split, number, samples, skeleton))
