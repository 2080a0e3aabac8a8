"""A selection as a `datasets.Dataset` over the shards themselves."""

import logging
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from signdata.errors import SigndataError, UsageError
from signdata.schema import FRONT_VIEW, Clip, Shard, Split
from signdata.selection import Criteria, Selection
from signdata.store import layout
from signdata.store.corpus import Corpus, open_corpus
from signdata.store.files import as_array
from signdata.store.folder import Folder
from signdata.store.manifests import damaged
from signdata.store.shard_set import existing, open_shard
from signdata.store.streams import StaleError

if TYPE_CHECKING:
    import datasets

logger = logging.getLogger(__name__)

# The index knows these better than the shards: a split file or later video may have changed them.
_FROM_INDEX = ("split", "duration")
_CLIP_FIELDS = ("recording", "start", "end", "fingerprint")


def _mapped(root: Path, shards: Sequence[Shard], dropped: str) -> list[Any]:
    from datasets.table import MemoryMappedTable

    blocks = []
    for shard in shards:
        path = existing(root, shard)
        try:
            table = open_shard(path).read_all().drop_columns(dropped)
        except (pa.ArrowException, OSError, KeyError) as error:
            raise damaged(path, error) from None
        blocks.append(MemoryMappedTable(table, str(path), [("drop", ([dropped],), {})]))
    return blocks


def _cut_at(edges: Sequence[int], blocks: Sequence[Any]) -> Iterator[Any]:
    start = 0
    for block in blocks:
        end = start + len(block)
        own = edges[bisect_left(edges, start) : bisect_right(edges, end)]
        for first, last in pairwise(own):
            yield block if len(own) == 2 else block.slice(first - start, last - first)
        start = end


def _side_by_side(groups: Sequence[Sequence[Any]]) -> tuple[pa.Table, list[list[Any]]]:
    """Groups of columns, each in blocks of rows, as one table and as rows of blocks.

    `datasets.concat_tables` would copy every block's schema, which takes longer than mapping it.
    """
    table, *others = (pa.concat_tables([block.table for block in blocks]) for blocks in groups)
    for other in others:
        for field, column in zip(other.schema, other.columns, strict=True):
            table = table.append_column(field, column)
    edges = sorted({0, *(end for blocks in groups for end in accumulate(map(len, blocks)))})
    rows = zip(*(_cut_at(edges, blocks) for blocks in groups), strict=True)
    return table, [list(row) for row in rows]


def _video_columns(folder: Folder) -> dict[str, pa.Array]:
    """`video` for the front view, or the only one, and `video_VIEW` for each other."""
    views = folder.video.clips["view"].unique().to_pylist() if folder.video else []
    taken = {name for kind in layout.FRAME_KINDS for name in folder.stream_names(kind)}
    columns = {}
    for view in views:
        fields = {name: folder.clip_column(name, view) for name in _CLIP_FIELDS}
        fields["id"] = folder.index["id"]
        # A dictionary would save the repeats, but `datasets` has no such type.
        fields |= {"view": pa.repeat(view, len(folder.index))}
        fields |= {"folder": pa.repeat(str(folder.root), len(folder.index))}
        name = layout.VIDEO if view == FRONT_VIEW or len(views) == 1 else f"video_{view}"
        if name not in taken:
            lacking = fields["recording"].is_null()
            columns[name] = pa.StructArray.from_arrays(fields.values(), list(fields), mask=lacking)
    return columns


@lru_cache(maxsize=8)
def _opened(root: str) -> Folder:
    return Folder(root)


def frames(
    video: Mapping[str, Any] | None,
    fps: float | None = None,
    crop: tuple[int, int, int, int] | None = None,
    size: tuple[int, int] | None = None,
) -> NDArray[np.uint8]:
    """Decode one cell of `signdata.load`'s `video` column, as RGB (frames, height, width, 3).

    Args:
        video: The cell. If its `start` or `end` was changed, that span is decoded.
        fps: The rate at which to take frames. By default, every frame is taken.
        crop: The part of the picture to keep, as left, top, width and height in pixels.
        size: The width and height to scale the frames to.

    Examples:
        >>> row = signdata.load("signdata-demo/phoenix2014t")[0]
        >>> signdata.frames(row["video"], size=(224, 224)).shape[1:]
        (224, 224, 3)
    """
    from signdata.video import read_frames

    if video is None:
        raise SigndataError("This sample has no video. Leave such out with has_video=True.")
    if not isinstance(video, Mapping):
        raise UsageError(f"Give one cell of a video column, not a {type(video).__name__}.")
    root, sample, view = (str(video[name]) for name in ("folder", "id", "view"))
    for _ in range(2):  # The folder that is open may be older than the row.
        stream = _opened(root).video
        for clip in stream.get(sample, []) if stream else []:
            if (clip.recording.view, clip.fingerprint) == (view, video["fingerprint"]):
                return read_frames(_with_span(clip, video), fps, crop, size)
        _opened.cache_clear()
    raise SigndataError(f"The video of {sample} in {root} has changed. Load the data set again.")


def _with_span(clip: Clip, video: Mapping[str, Any]) -> Clip:
    """A `map` may have moved the cell's start or end. A format only rounds them, to float32."""
    edges = {}
    for name in ("start", "end"):
        given, stored = (
            np.nan if each is None else float(each) for each in (video[name], getattr(clip, name))
        )
        if not np.array_equal(np.float32(given), np.float32(stored), equal_nan=True):
            edges[name] = None if np.isnan(given) else given
    return replace(clip, **edges)  # type: ignore[arg-type]


def _index_columns(corpus: Corpus, splits: Collection[Split | None]) -> Iterator[Any]:
    """A copy for each shard, since `datasets` would pickle a whole table for each slice of it."""
    from datasets.table import InMemoryTable

    folder, start = corpus.folder, 0
    everything = Corpus(folder, np.arange(len(folder.index)), reassigned=corpus.reassigned)
    columns = {name: as_array(everything.column(name)) for name in _FROM_INDEX}
    whole = pa.record_batch(columns | _video_columns(folder))
    for shard in folder.manifest.shards:
        if shard.split in splits:
            copy = pa.concat_batches([whole.slice(start, shard.rows)])
            yield InMemoryTable(pa.Table.from_batches([copy]))
        start += shard.rows


def as_dataset(corpus: Corpus, streams: Collection[str] | None = None) -> "datasets.Dataset":
    from datasets import DatasetInfo
    from datasets.table import InMemoryTable

    from signdata.store.rows import SampleRows

    folder, about = corpus.folder, corpus.manifest.corpus
    kinds = {name: kind for kind in layout.FRAME_KINDS for name in folder.stream_names(kind)}
    names = kinds if streams is None else [streams] if isinstance(streams, str) else streams
    if copies := set(names).intersection(folder.stream_names("copies")):
        raise UsageError(
            f"{min(copies)} is a small copy of the video, which only SignDataset reads. "
            "The column `video` leads to the original's frames."
        )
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
    samples, *further = (
        [shard for shard in shards if shard.split in splits]
        for shards in (every, *(stream.shards for stream in joined))
    )

    # Columns join without a copy only before any row is selected.
    tables = [
        _mapped(folder.root, samples, "duration"),
        list(_index_columns(corpus, splits)),
    ]
    tables += [_mapped(folder.root, shards, "id") for shards in further]
    indices = None
    if len(corpus) < np.count_nonzero(mapped):
        selected = np.zeros_like(mapped)
        selected[corpus.rows] = True
        positions = np.flatnonzero(selected[mapped]).view(np.uint64)
        indices = InMemoryTable.from_pydict({"indices": positions})

    # `.map()` and `.filter()` find their cache files by this.
    fingerprint = xxhash.xxh3_64(corpus.rows.tobytes())
    for manifest in (folder.manifest, *joined):
        fingerprint.update(manifest.model_dump_json(include={"shards", "index"}).encode())
    if folder.video:  # Its column holds the folder's path.
        fingerprint.update(f"{folder.root} {folder.video.manifest.clips.checksum}".encode())
    if corpus.reassigned is not None:
        fingerprint.update(" ".join(corpus.reassigned.to_pylist()).encode())

    info = DatasetInfo(about.title, about.citation, about.homepage, about.licence)
    named = splits if corpus.reassigned is None and len(corpus) else corpus.splits
    split = next(iter(named)) if len(named) == 1 else None
    table, blocks = _side_by_side(tables)
    dataset = SampleRows(InMemoryTable(table), info, split, indices, fingerprint.hexdigest())
    return dataset.made_of(blocks)


def load(
    folder: str | Path,
    selection: Selection | None = None,
    *,
    streams: Collection[str] | None = None,
    **criteria: Unpack[Criteria],
) -> "datasets.Dataset":
    """Open a data set, or a selection of its samples, as a Hugging Face `datasets.Dataset`.

    The files are mapped, and nothing is copied.

    Args:
        folder: A folder that `signdata convert` wrote.
        selection: The criteria that a sample must meet, as one object.
        streams: The features and tracks that get a column. By default, all of them.
        **criteria: The fields of `Selection`, as keywords.

    Examples:
        >>> train = signdata.load("signdata-demo/phoenix2014t", split="train")
        >>> texts = train["text"]
    """
    return as_dataset(open_corpus(folder, selection, **criteria), streams)
