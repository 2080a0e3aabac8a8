"""A selection as a `datasets.Dataset` over the shards themselves."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa
import xxhash

from signdata.schema import Shard
from signdata.selection import Criteria, Selection
from signdata.store import layout
from signdata.store.corpus import Corpus, open_corpus
from signdata.store.manifests import damaged
from signdata.store.shard_set import existing
from signdata.store.streams import StaleError

if TYPE_CHECKING:
    import datasets

logger = logging.getLogger(__name__)

# The index knows these better than the shards: a split file or later video may have changed them.
_FROM_INDEX = ("split", "duration")


def _mapped(root: Path, shards: Sequence[Shard], dropped: str) -> Any:
    from datasets.table import ConcatenationTable, MemoryMappedTable

    blocks = []
    for shard in shards:
        path = existing(root, shard)
        try:
            blocks.append(MemoryMappedTable.from_file(str(path), [("drop", ([dropped],), {})]))
        except (pa.ArrowException, OSError) as error:
            raise damaged(path, error) from None
    return ConcatenationTable.from_blocks(blocks)


def _index_columns(corpus: Corpus, shards: Sequence[Shard], rows: np.ndarray) -> Any:
    """Cut like the shards, since `datasets` would pickle a whole table for each slice of it."""
    from datasets.table import ConcatenationTable, InMemoryTable

    everything = Corpus(corpus.folder, rows, reassigned=corpus.reassigned)
    table = pa.table({name: everything.column(name) for name in _FROM_INDEX})
    pieces = np.split(np.arange(len(rows)), np.cumsum([shard.rows for shard in shards])[:-1])
    return ConcatenationTable(table, [[InMemoryTable(table.take(piece))] for piece in pieces])


def as_dataset(corpus: Corpus, streams: Collection[str] | None = None) -> "datasets.Dataset":
    from datasets import Dataset, DatasetInfo
    from datasets.table import InMemoryTable, concat_tables

    folder, about = corpus.folder, corpus.manifest.corpus
    kinds = {name: kind for kind in layout.STREAM_KINDS for name in folder.stream_names(kind)}
    names = kinds if streams is None else [streams] if isinstance(streams, str) else streams
    joined = []
    for stream in (folder.stream(kinds.get(name, "features"), name) for name in names):
        try:
            stream.require_fresh(corpus.rows)
            joined.append(stream.manifest)
        except StaleError as error:
            if streams is not None:
                raise
            logger.warning("Left out the column %s. %s", stream.info.name, error)

    # Streams are cut at the splits too, so whole splits can stay unopened.
    every = folder.manifest.shards
    splits = {shard.split for shard in folder.samples.holding(corpus.rows) or every[:1]}
    mapped = np.repeat([shard.split in splits for shard in every], [shard.rows for shard in every])
    mapped_rows = np.flatnonzero(mapped)
    samples, *further = (
        [shard for shard in shards if shard.split in splits]
        for shards in (every, *(stream.shards for stream in joined))
    )

    # Columns join without a copy only before any row is selected.
    tables = [
        _mapped(folder.root, samples, "duration"),
        _index_columns(corpus, samples, mapped_rows),
    ]
    tables += [_mapped(folder.root, shards, "id") for shards in further]
    indices = None
    if len(corpus) < len(mapped_rows):
        positions = mapped_rows.searchsorted(corpus.rows).astype(np.uint64)
        indices = InMemoryTable.from_pydict({"indices": positions})

    # `.map()` and `.filter()` find their cache files by this.
    fingerprint = xxhash.xxh3_64(corpus.rows.tobytes())
    for manifest in (folder.manifest, *joined):
        fingerprint.update(manifest.model_dump_json(include={"shards", "index"}).encode())
    if corpus.reassigned is not None:
        fingerprint.update(" ".join(corpus.reassigned.to_pylist()).encode())

    info = DatasetInfo(about.title, about.citation, about.homepage, about.licence)
    split = corpus.splits[0] if len(corpus.splits) == 1 else None
    return Dataset(concat_tables(tables, axis=1), info, split, indices, fingerprint.hexdigest())


def load(
    folder: str | Path,
    selection: Selection | None = None,
    *,
    streams: Collection[str] | None = None,
    **criteria: Unpack[Criteria],
) -> "datasets.Dataset":
    """The selected samples, memory-mapped. Each stream named (by default, all) adds a column."""
    return as_dataset(open_corpus(folder, selection, **criteria), streams)
