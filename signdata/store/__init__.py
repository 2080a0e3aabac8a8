"""The stored folder: writing it, reading it, and selecting from it."""

from signdata.startup import spare_pandas
from signdata.store.corpus import Corpus, Features, open_corpus
from signdata.store.corpus import open_corpus as open
from signdata.store.finishing import finish_dataset, finish_video, write_dataset
from signdata.store.hugging_face import as_dataset, frames, load
from signdata.store.id_files import write_ids, write_split_file
from signdata.store.manifests import read_manifest, read_stream_manifest, read_video_manifest
from signdata.store.sample_rows import write_sample_shard
from signdata.store.stored_sample import StoredSample
from signdata.store.streams import (
    check_stream_name,
    finish_stream,
    write_stream,
    write_stream_shard,
)
from signdata.store.tracks import Track
from signdata.store.video.stream import VideoStream, write_video_shard

__all__ = [
    "Corpus",
    "Features",
    "StoredSample",
    "Track",
    "VideoStream",
    "as_dataset",
    "check_stream_name",
    "finish_dataset",
    "finish_stream",
    "finish_video",
    "frames",
    "load",
    "open",
    "open_corpus",
    "read_manifest",
    "read_stream_manifest",
    "read_video_manifest",
    "write_dataset",
    "write_ids",
    "write_sample_shard",
    "write_split_file",
    "write_stream",
    "write_stream_shard",
    "write_video_shard",
]

spare_pandas()
