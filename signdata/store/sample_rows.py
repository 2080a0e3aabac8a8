"""A `Sample` as a row of a shard, and back."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic_core import from_json, to_json

from signdata.errors import SigndataError
from signdata.schema import OPENPOSE_137, Keypoints, Sample, Shard, Skeleton, Split
from signdata.schema.tiers import TierRows
from signdata.store import layout
from signdata.store.files import capped, write_shard
from signdata.store.frame_column import Frames, frame_field, pack_frames
from signdata.store.shard_set import ShardSet

# Open-ended fields are JSON text, since `datasets` refuses Arrow's map type.
_JSON = pa.string()

_ANNOTATION = pa.struct(
    {
        "start": pa.float64(),
        "end": pa.float64(),
        "label": pa.string(),
        "kind": pa.string(),
        "two_handed": pa.bool_(),
        "details": _JSON,
    }
)

PLAIN_COLUMNS = {
    "id": pa.string(),
    "text": pa.string(),
    "language": pa.string(),
    "signer": pa.string(),
    "synthetic": pa.bool_(),
    "category": pa.string(),
    "studio": pa.bool_(),
    "complete_dates": pa.bool_(),
    "duration": pa.float64(),
    "glosses": pa.list_(pa.string()),
}
NESTED_COLUMNS = {
    "tiers": pa.list_(pa.struct({"name": pa.string(), "annotations": pa.list_(_ANNOTATION)})),
    "people": _JSON,
    "metadata": _JSON,
    "repairs": pa.list_(pa.struct(dict.fromkeys(("kind", "where", "original"), pa.string()))),
}
KEYPOINT_COLUMNS = {
    "keypoint_kind": pa.string(),
    "keypoint_fps": pa.float64(),
    "keypoint_width": pa.int32(),
    "keypoint_height": pa.int32(),
    "keypoint_timing": pa.string(),
    "keypoint_camera": _JSON,
}
LIGHT_COLUMNS = PLAIN_COLUMNS | NESTED_COLUMNS | KEYPOINT_COLUMNS
_LIGHT_ROW = pa.struct(LIGHT_COLUMNS)


def sample_schema(skeleton: Skeleton) -> pa.Schema:
    return pa.schema([*_LIGHT_ROW, frame_field("keypoints", skeleton.width, "float32")])


def _light_row(sample: Sample, cut: TierRows | None) -> dict[str, Any]:
    tiers: Mapping[str, Any] = cut or {
        name: [(a.start, a.end, a.label, a.kind, a.two_handed, to_json(a.details)) for a in tier]
        for name, tier in sample.tiers.items()
    }
    row = vars(sample) | {
        "tiers": list(tiers.items()),
        "people": to_json(sample.people),
        "metadata": to_json(sample.metadata),
        "repairs": [vars(repair) for repair in sample.repairs],
    }
    if keypoints := sample.keypoints:
        row |= {f"keypoint_{name}": value for name, value in vars(keypoints).items()}
        row["keypoint_camera"] = keypoints.camera and to_json(keypoints.camera)
    return row


def _values(sample: Sample, skeleton: Skeleton) -> Frames | None:
    if sample.keypoints is None:
        return None
    if (own := sample.keypoints.skeleton) is not skeleton and own != skeleton:
        raise SigndataError(
            f"{sample.id} has {own!r}, but the data set has {skeleton!r}. "
            "A data set holds one skeleton: convert these samples separately."
        )
    return sample.keypoints.values


def _batch(samples: Sequence[tuple[Sample, TierRows | None]], skeleton: Skeleton) -> pa.RecordBatch:
    light = pa.array([_light_row(*each) for each in samples], _LIGHT_ROW).flatten()
    values = [_values(sample, skeleton) for sample, _ in samples]
    keypoints = pack_frames(values, skeleton.width, "float32")
    return pa.RecordBatch.from_arrays([*light, keypoints], schema=sample_schema(skeleton))


def write_sample_shard(
    root: Path,
    split: Split,
    key: str | int,
    samples: Iterable[Sample | tuple[Sample, TierRows | None]],
    skeleton: Skeleton = OPENPOSE_137,
) -> Shard:
    """Write `<split>/data-<key>.arrow`, holding one batch in memory at a time.

    A sample may come with its tiers as rows, which spares an object for each annotation.
    """
    pairs = (each if isinstance(each, tuple) else (each, None) for each in samples)
    groups = capped(pairs, lambda pair: pair[0].keypoints.values.nbytes if pair[0].keypoints else 0)
    batches = (_batch(group, skeleton) for group in groups)
    return write_shard(root, layout.shard_path(split, key), sample_schema(skeleton), batches, split)


def read_keypoints(shards: ShardSet, row: int, skeleton: Skeleton) -> Keypoints | None:
    stored = shards.values(row, list(KEYPOINT_COLUMNS))
    if stored["keypoint_kind"] is None:
        return None
    fields = {name.removeprefix("keypoint_"): value for name, value in stored.items()}
    values = shards.frames(row, "keypoints", skeleton.width)
    fields["values"] = values.reshape(len(values), skeleton.size, skeleton.values_per_point)
    fields["camera"] = fields["camera"] and from_json(fields["camera"])
    return Keypoints(**fields, skeleton=skeleton)


def read_sample_fields(shards: ShardSet, row: int, skeleton: Skeleton) -> dict[str, Any]:
    fields = shards.values(row, [*PLAIN_COLUMNS, *NESTED_COLUMNS])
    return fields | {
        "tiers": {
            tier["name"]: [
                span | {"details": from_json(span["details"])} for span in tier["annotations"]
            ]
            for tier in fields["tiers"]
        },
        "people": from_json(fields["people"]),
        "metadata": from_json(fields["metadata"]),
        "keypoints": read_keypoints(shards, row, skeleton),
    }
