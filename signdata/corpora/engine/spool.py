"""Tables and keypoints set aside on disk, inside the output, until everything has been seen."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import orjson
import xxhash

from signdata.atomic import replacing
from signdata.corpora.engine.job import Job, Piece
from signdata.corpora.reader import Role
from signdata.schema import FloatArray, Keypoints, Repair, Skeleton

UNREADABLE_FRAME = "an unreadable file, stored as missing"


class Spool:
    """One task's file. A piece is a line of JSON, then its bytes."""

    def __init__(self, job: Job, path: Path, file: BinaryIO) -> None:
        self._job, self._path, self._file = job, path, file

    def add_file(self, role: Role, name: str, data: bytes) -> Piece:
        piece = self._add(role, name, name, {}, data)
        piece.facts["hash"] = xxhash.xxh3_128_hexdigest(data)
        return piece

    def add_keypoints(
        self, key: str, name: str, keypoints: Keypoints, repairs: Sequence[Repair]
    ) -> Piece:
        usual = keypoints.skeleton == self._job.reader.skeleton
        header = keypoints.model_dump(exclude={"values", "skeleton"} if usual else {"values"})
        piece = self._add(Role.KEYPOINTS, key, name, header, keypoints.values)
        piece.facts = {
            "frames": keypoints.frames,
            "hash": xxhash.xxh3_128_hexdigest(np.ascontiguousarray(keypoints.values).data),
            "skeleton": xxhash.xxh3_64_hexdigest(orjson.dumps(header.get("skeleton"))),
            "repairs": [repair.model_dump() for repair in repairs],
        }
        return piece

    def add_pose_frames(
        self, key: str, folder: str, numbers: list[int], values: FloatArray, odd: Counter[str]
    ) -> Piece:
        piece = self._add(Role.POSE_FRAME, key, folder, numbers, values)
        piece.facts = {"frames": max(numbers) + 1, "files": len(numbers), "odd": odd}
        return piece

    def _add(
        self, role: Role, key: str, name: str, header: object, content: bytes | FloatArray
    ) -> Piece:
        start = self._file.tell()
        self._file.write(orjson.dumps(header) + b"\n")
        if isinstance(content, bytes):
            self._file.write(content)
        elif self._job.dry_run:
            self._file.seek(content.nbytes, os.SEEK_CUR)  # A hole: zeros that take no space.
        else:
            self._file.write(np.ascontiguousarray(content).data)
        return Piece(role, key, name, str(self._path), start, self._file.tell() - start)


@contextmanager
def spooling(job: Job, number: int) -> Iterator[Spool]:
    path = job.spool / f"{number:05}.bin"
    with replacing(path) as temporary, temporary.open("wb") as file:
        yield Spool(job, path, file)
        file.truncate()


def _load(piece: Piece) -> tuple[bytes, bytes]:
    with Path(piece.path).open("rb") as file:
        file.seek(piece.offset)
        header = file.readline()
        return header, file.read(piece.size - len(header))


def load_file(piece: Piece) -> bytes:
    return _load(piece)[1]


def load_frame_numbers(run: Piece) -> list[int]:
    numbers: list[int] = orjson.loads(_load(run)[0])
    return numbers


def load_skeleton(piece: Piece, usual: Skeleton) -> Skeleton:
    return load_keypoints([piece], usual)[0].skeleton


def load_keypoints(pieces: Sequence[Piece], usual: Skeleton) -> tuple[Keypoints, list[Repair]]:
    """A sequence from its one file, or from all the runs of its frames."""
    if pieces[0].role is Role.POSE_FRAME:
        return _assemble(pieces, usual)
    line, content = _load(pieces[0])
    header = orjson.loads(line)
    skeleton = Skeleton.model_validate(header.pop("skeleton", usual))
    repairs = [Repair(**repair) for repair in pieces[0].facts["repairs"]]
    return Keypoints(values=_frames(content, skeleton), skeleton=skeleton, **header), repairs


def _frames(content: bytes, skeleton: Skeleton) -> FloatArray:
    return np.frombuffer(content, np.float32).reshape(-1, skeleton.size, skeleton.values_per_point)


def _assemble(runs: Sequence[Piece], skeleton: Skeleton) -> tuple[Keypoints, list[Repair]]:
    length = max(run.facts["frames"] for run in runs)
    values = np.full((length, skeleton.size, skeleton.values_per_point), np.nan, np.float32)
    present = np.zeros(length, bool)
    for run in runs:  # Where a tar repeats a frame, the later one is the newer.
        line, content = _load(run)
        numbers = orjson.loads(line)
        values[numbers], present[numbers] = _frames(content, skeleton), True
    gaps = np.flatnonzero(~present).tolist()
    repair = Repair(kind="absent_frames", where="keypoints", original=orjson.dumps(gaps).decode())
    return Keypoints(values=values, kind="2d", skeleton=skeleton), [repair] if gaps else []
