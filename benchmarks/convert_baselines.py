"""What a capable researcher would write instead: `python convert_baselines.py NAME ARGUMENT...`."""

import gzip
import json
import lzma
import os
import shutil
import sys
import tarfile
from bisect import bisect_left
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any

_PARTS = ("pose", "face", "hand_left", "hand_right")


def _label_to_array(path: Path, out: Path) -> bytes:
    import numpy as np
    import orjson

    label = orjson.loads(path.read_bytes())
    landmarks = label.pop("landmarks")
    kind = "3d" if "pose_keypoints_3d" in landmarks else "2d"
    parts = [np.array(landmarks[f"{part}_keypoints_{kind}"], np.float32) for part in _PARTS]
    np.save(out / path.stem, np.concatenate(parts, axis=1).reshape(-1, 137, 3))
    return orjson.dumps(label, option=orjson.OPT_APPEND_NEWLINE)


def labels(folder: Path, out: Path) -> None:
    out.mkdir()
    paths = sorted(folder.rglob("*.json"))
    with ProcessPoolExecutor() as pool, (out / "labels.jsonl").open("wb") as lines:
        lines.writelines(pool.map(partial(_label_to_array, out=out), paths, chunksize=8))


def _parse(path: Path) -> None:
    _parser().parse(path.read_bytes())


@cache
def _parser() -> Any:
    import simdjson

    return simdjson.Parser()


def parse_labels(folder: Path) -> None:
    with ProcessPoolExecutor() as pool:
        list(pool.map(_parse, folder.rglob("*.json"), chunksize=8))


def _annotations(path: Path) -> list[dict[str, Any]]:
    import pympi

    eaf = pympi.Eaf(path)
    return [
        {"tier": tier, "start": start / 1000, "end": end / 1000, "label": label}
        for tier in eaf.get_tier_names()
        for start, end, label in eaf.get_annotation_data_for_tier(tier)
    ]


def elan(folder: Path, out: Path) -> None:
    import datasets
    import pandas

    table = pandas.read_csv(folder / "samples.csv").to_dict("list")
    with ProcessPoolExecutor() as pool:
        paths = [folder / name for name in table["elan"]]
        table["tiers"] = list(pool.map(_annotations, paths, chunksize=100))
    datasets.Dataset.from_dict(table).save_to_disk(out)


def _sentences(path: Path) -> list[dict[str, Any]]:
    import pympi

    eaf = pympi.Eaf(path)
    tiers = {
        tier: sorted(row[:3] for row in eaf.get_annotation_data_for_tier(tier))
        for tier in eaf.get_tier_names()
    }
    whose = {tier: eaf.get_parameters_for_tier(tier)["PARTICIPANT"] for tier in tiers}
    rows = []
    for tier in (tier for tier in tiers if tier.startswith("text_")):
        own = [name for name in tiers if whose[name] == whose[tier]]
        for start, end, text in tiers[tier]:
            annotations = [
                {
                    "tier": name,
                    "start": (a - start) / 1000,
                    "end": (b - start) / 1000,
                    "label": label,
                }
                for name in own
                for a, b, label in tiers[name][
                    bisect_left(tiers[name], (start,)) : bisect_left(tiers[name], (end,))
                ]
            ]
            signs = sorted(
                (a["start"], a["label"]) for a in annotations if a["tier"].startswith("hand_")
            )
            row = {"id": f"{path.stem}_{tier}_{start}", "text": text, "signer": whose[tier]}
            rows.append(row | {"glosses": [label for _, label in signs], "tiers": annotations})
    return rows


def dialogues(folder: Path, out: Path) -> None:
    """A table for each file, since millions of annotations as dicts would fill the memory."""
    import datasets
    import pyarrow as pa

    with ProcessPoolExecutor() as pool:
        tables = list(pool.map(_sentence_table, sorted(folder.glob("*.eaf"))))
    datasets.Dataset(pa.concat_tables(tables), fingerprint="dialogues").save_to_disk(out)


def _sentence_table(path: Path) -> Any:
    import pyarrow as pa

    return pa.Table.from_pylist(_sentences(path))


def openpose(archive: Path, out: Path) -> None:
    import numpy as np

    out.mkdir()
    sentence = ""
    frames: dict[str, Any] = {}

    def save() -> None:
        if frames:
            np.save(out / sentence, np.stack([frames[name] for name in sorted(frames)]))
            frames.clear()

    with tarfile.open(archive, "r:gz") as members:
        for member in members:
            if (file := members.extractfile(member)) is None:
                continue
            _, folder, name = member.name.rsplit("/", 2)
            if folder != sentence:
                save()
                sentence = folder
            person = json.loads(file.read())["people"][0]
            values = [value for part in _PARTS for value in person[f"{part}_keypoints_2d"]]
            frames[name] = np.array(values, np.float32).reshape(137, 3)
    save()


def inflate(archive: Path) -> None:
    from isal import igzip

    buffer = bytearray(1 << 20)
    with igzip.open(archive) as stream:  # type: ignore[no-untyped-call]
        while stream.readinto(buffer):
            pass


def inflate_zlib(archive: Path) -> None:
    with gzip.open(archive) as stream:
        while stream.read(1 << 20):
            pass


def copy(archive: Path, out: Path) -> None:
    out.mkdir()
    with shutil.copyfile(archive, out / archive.name).open("r+b") as file:
        os.fsync(file.fileno())


def unpack_lzma2(archive: Path) -> None:
    """The one solid block that follows the 32 bytes of a 7z archive's start."""
    settings = {"id": lzma.FILTER_LZMA2, "dict_size": 16 << 20}
    decompressor = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[settings])
    with archive.open("rb") as file:
        file.seek(32)
        while not decompressor.eof:
            decompressor.decompress(file.read(1 << 18))


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(Path, sys.argv[2:]))
