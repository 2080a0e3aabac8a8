"""Shards read as one long table, each memory-mapped on first use."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from signdata.schema import Shard
from signdata.store.files import capped
from signdata.store.frame_column import Frames, unpack_frames, without_extension
from signdata.store.manifests import damaged

Rows = NDArray[np.int64]


def size_fault(path: Path, shard: Shard) -> str | None:
    """What can be told without reading the file."""
    if not path.is_file():
        return "it is missing"
    size = path.stat().st_size
    return None if size == shard.size else f"it has {size:,} bytes, not {shard.size:,}"


def existing(root: Path, shard: Shard) -> Path:
    path = root / shard.path
    if fault := size_fault(path, shard):
        raise damaged(path, fault)
    return path


def open_shard(path: Path) -> pa.RecordBatchReader:
    """The batches of a mapped file, whose pages are read from the disk only when they are used."""
    with pa.memory_map(str(path)) as mapped:
        # Arrow has the system fetch every range that it reads from a map, so it reads one byte.
        start = mapped.read_buffer(1)
        return pa.ipc.open_stream(pa.foreign_buffer(start.address, mapped.size(), start))


class _Batch:
    def __init__(self, path: Path, batch: pa.RecordBatch) -> None:
        self.path = path
        self._unchecked = batch
        self._checked: dict[str, pa.Array] = {}
        self._frames: tuple[list[int], Frames] | None = None

    @cached_property
    def names(self) -> list[str]:
        return list(self._unchecked.schema.names)

    def __getitem__(self, name: str) -> pa.Array:
        """Each column is checked on first use: a damaged offset would crash the process."""
        if name not in self._checked:
            try:
                alone = self._unchecked.select([name])
                alone.validate(full=True)
            except (pa.ArrowException, KeyError) as error:
                raise damaged(self.path, error) from None
            self._checked[name] = without_extension(alone.column(0))
        return self._checked[name]

    def unpacked(self, name: str, width: int) -> tuple[list[int], Frames]:
        if self._frames is None:
            try:
                self._frames = unpack_frames(self[name], width)
            except ValueError as error:
                raise damaged(self.path, error) from None
        return self._frames

    def frames(self, name: str, width: int, row: int) -> Frames:
        starts, frames = self._frames or self.unpacked(name, width)
        return frames[starts[row] : starts[row + 1]]


class ShardSet:
    """`expected_ids(start, count)` gives the ids that those rows must have."""

    def __init__(
        self,
        root: Path,
        shards: Sequence[Shard],
        expected_ids: Callable[[int, int], pa.Array] | None = None,
    ) -> None:
        self.root, self.shards = root, shards
        self._expected_ids = expected_ids
        self._starts = [0, *accumulate(shard.rows for shard in shards)]
        self._opened: dict[int, tuple[list[int], list[_Batch]]] = {}

    def __len__(self) -> int:
        return self._starts[-1]

    def _open(self, number: int) -> tuple[list[int], list[_Batch]]:
        shard, start = self.shards[number], self._starts[number]
        path = existing(self.root, shard)
        try:
            batches = list(open_shard(path))
            ids = pa.chunked_array([batch["id"] for batch in batches])
            ids.validate(full=True)
        except (pa.ArrowException, OSError, KeyError, ValueError) as error:
            raise damaged(path, error) from None
        if len(ids) != shard.rows:
            raise damaged(path, f"it has {len(ids):,} rows, not {shard.rows:,}")
        if self._expected_ids and not ids.combine_chunks().equals(
            self._expected_ids(start, shard.rows)
        ):
            raise damaged(path, "its ids are not those of the index")
        starts = list(accumulate((batch.num_rows for batch in batches), initial=start))
        self._opened[number] = opened = starts, [_Batch(path, batch) for batch in batches]
        return opened

    def unmap(self) -> None:
        """Pages once read count as a process's memory until then. Arrays in use stay valid."""
        self._opened.clear()

    def _locate(self, row: int) -> tuple[_Batch, int, int]:
        """The batch that holds a row, and the rows at which it starts and ends."""
        number = bisect_right(self._starts, row) - 1
        starts, batches = self._opened.get(number) or self._open(number)
        position = bisect_right(starts, row) - 1
        return batches[position], starts[position], starts[position + 1]

    def _by_batch(self, rows: Rows) -> Iterator[tuple[_Batch, Rows]]:
        done = 0
        while done < len(rows):
            batch, start, end = self._locate(int(rows[done]))
            upto = int(rows.searchsorted(end))
            yield batch, rows[done:upto] - start
            done = upto

    def holding(self, rows: Rows) -> list[Shard]:
        counts = np.diff(np.sort(rows, kind="stable").searchsorted(self._starts))
        return [self.shards[number] for number in np.flatnonzero(counts).tolist()]

    def frames(self, row: int, name: str, width: int) -> Frames:
        batch, start, _ = self._locate(row)
        return batch.frames(name, width, row - start)

    def values(self, row: int, names: Sequence[str]) -> dict[str, Any]:
        batch, start, _ = self._locate(row)
        return {name: batch[name][row - start].as_py() for name in names}

    def cells(self, row: int) -> dict[str, pa.Scalar]:
        batch, start, _ = self._locate(row)
        return {name: batch[name][row - start] for name in batch.names}

    def chunks(self, name: str, rows: Rows | None = None) -> list[pa.Array]:
        """One column of the given rows, which are in ascending order."""
        wanted = np.arange(len(self)) if rows is None else rows
        return [_view(batch[name], local) for batch, local in self._by_batch(wanted)]

    def _passing(self, rows: Rows) -> Iterator[tuple[_Batch, Rows]]:
        """Each shard is unmapped after its own rows, so memory stays level."""
        passing = ShardSet(self.root, self.shards, self._expected_ids)
        for of_one_shard in np.split(rows, rows.searchsorted(self._starts[1:-1])):
            yield from passing._by_batch(of_one_shard)
            passing.unmap()

    def scan(self, name: str, rows: Rows) -> Iterator[pa.Array]:
        """The same chunks, with one shard mapped at a time."""
        return (_view(batch[name], local) for batch, local in self._passing(rows))

    def scan_frames(self, name: str, width: int, rows: Rows) -> Iterator[Frames]:
        """Each row's frames in turn, unread and uncopied, with one shard mapped at a time."""
        for batch, local in self._passing(rows):
            yield from (batch.frames(name, width, row) for row in local.tolist())

    def middle_frames(self, name: str, width: int, rows: Rows) -> Iterator[tuple[Frames, Rows]]:
        """Batch by batch, the middle frame of each row and its length. No row may be empty."""
        for batch, local in self._passing(rows):
            edges, frames = batch.unpacked(name, width)
            starts, lengths = np.array(edges)[local], np.diff(edges)[local]
            yield frames[starts + lengths // 2], lengths

    def batches(self, rows: Rows, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """The given rows, which are in ascending order, in full batches."""
        pieces = (
            pa.RecordBatch.from_arrays(
                [_take(batch[name], local) for name in schema.names], schema=schema
            )
            for batch, local in self._passing(rows)
        )
        for group in capped(pieces, lambda piece: int(piece.nbytes), most_items=16):
            yield group[0] if len(group) == 1 else pa.concat_batches(group)


def _view(column: pa.Array, rows: Rows) -> pa.Array:
    """Not for writing shards: Arrow's stream writer pads a slice with its neighbours' bytes."""
    consecutive = rows[-1] - rows[0] + 1 == len(rows)
    return column.slice(rows[0], len(rows)) if consecutive else column.take(rows)


def _take(column: pa.Array, rows: Rows) -> pa.Array:
    return column if len(rows) == len(column) else column.take(rows)
