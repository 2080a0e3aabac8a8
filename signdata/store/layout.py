"""Where things lie in a data set's folder."""

from pathlib import Path

from signdata.schema import StreamKind

MANIFEST = "signdata.json"
INDEX = "index.parquet"
CARD = "README.md"
REPORT = "report.jsonl"
VIDEO = "video"
STREAM_MANIFEST = "stream.json"
LEDGER = "ledger.json.gz"
STAGED = ".update"
"""The files of an update that is complete but for moving them into place."""
FRAME_KINDS: tuple[StreamKind, ...] = ("features", "tracks")
"""The streams that have a row of numbers for each frame."""
STREAM_KINDS: tuple[StreamKind, ...] = (*FRAME_KINDS, "copies")
SHARD_PATTERN = "data-*.arrow"

# Large enough for a file quota, small enough to redo after a kill.
SHARD_BYTES = 256 << 20


def shard_path(folder: str, key: str | int) -> str:
    return f"{folder}/data-{key:05}.arrow" if isinstance(key, int) else f"{folder}/data-{key}.arrow"


def stream_names(root: Path, kind: StreamKind) -> list[str]:
    """The finished streams; one that is still being written has no manifest."""
    return sorted(path.parent.name for path in (root / kind).glob(f"*/{STREAM_MANIFEST}"))
