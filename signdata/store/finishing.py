"""The last step of writing: the index, the card and then the manifest, which marks it whole."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from signdata.errors import SigndataError
from signdata.schema import (
    OPENPOSE_137,
    SPLITS,
    Clip,
    CorpusInfo,
    Manifest,
    Sample,
    Shard,
    Skeleton,
    VideoManifest,
)
from signdata.store import layout
from signdata.store.card import write_card, write_disk_state
from signdata.store.files import ParquetColumns, remove_unlisted, write_parquet
from signdata.store.index import build_index, recorded
from signdata.store.manifests import read_manifest, write_manifest
from signdata.store.sample_rows import write_sample_shard
from signdata.store.video.stream import VideoStream, write_video_stream


def in_split_order(shards: Iterable[Shard]) -> list[Shard]:
    """Empty shards are dropped, since `datasets` cannot load a split with no rows."""
    filled = [shard for shard in shards if shard.rows]
    return [shard for split in SPLITS for shard in filled if shard.split == split]


def write_index(
    root: Path, shards: Sequence[Shard], twins: pa.Table | str | None = None
) -> tuple[pa.Table, Shard]:
    video = VideoStream.at(root)
    clips = video.clips.table() if video else None
    index = build_index(root, shards, clips, twins)
    return index, write_parquet(root, layout.INDEX, index)


def publish(root: Path, manifest: Manifest) -> Manifest:
    write_disk_state(root, manifest.shards, manifest.corpus)
    write_card(root, manifest)
    write_manifest(root / layout.MANIFEST, manifest)
    remove_unlisted((root / split for split in SPLITS), root, manifest.shards)
    return manifest


def finish_dataset(
    root: Path,
    corpus: CorpusInfo,
    shards: Iterable[Shard],
    skeleton: Skeleton = OPENPOSE_137,
) -> Manifest:
    """Make the sample shards a data set. Streams finished before or after become part of it."""
    if not (ordered := in_split_order(shards)):
        raise SigndataError(f"There is no sample to write to {root}.")
    index, index_file = write_index(root, ordered, corpus.translation_pattern)
    manifest = Manifest(
        corpus=corpus,
        skeleton=skeleton,
        converted_samples=len(index),
        recorded=recorded(index),
        shards=ordered,
        index=index_file,
    )
    return publish(root, manifest)


def finish_video(
    root: Path,
    clips: Mapping[str, Iterable[Clip]],
    shards: Iterable[Shard] = (),
) -> VideoManifest:
    """Make `clips` the data set's whole video stream; `shards` hold those that were copied."""
    filled = [shard for shard in shards if shard.rows]
    video = write_video_stream(root, clips, filled)
    if (root / layout.MANIFEST).exists():
        manifest = read_manifest(root)
        earlier = ParquetColumns(root / layout.INDEX).table()
        _, index_file = write_index(root, manifest.shards, earlier)
        publish(root, manifest.model_copy(update={"index": index_file}))
    remove_unlisted([root / layout.VIDEO], root, filled)
    return video


def write_dataset(
    folder: str | Path,
    samples: Iterable[Sample],
    corpus: CorpusInfo | None = None,
    clips: Mapping[str, Iterable[Clip]] | None = None,
) -> Manifest:
    """Store samples that fit in memory, in a new folder. The clips are linked."""
    root, held = Path(folder).expanduser(), list(samples)
    if root.exists() and any(root.iterdir()):
        raise SigndataError(f"{root} is not empty. Give a new folder.")
    skeleton = next((s.keypoints.skeleton for s in held if s.keypoints), OPENPOSE_137)
    splits = {split: [sample for sample in held if sample.split == split] for split in SPLITS}
    shards = [
        write_sample_shard(root, split, 0, members, skeleton)
        for split, members in splits.items()
        if members
    ]
    if clips:
        finish_video(root, clips)
    return finish_dataset(root, corpus or CorpusInfo(name="custom"), shards, skeleton)
