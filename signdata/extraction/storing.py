"""Merge new arrays into a data set's features, rewriting only the shards that gain one."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, groupby
from pathlib import Path

import numpy as np

from signdata import atomic, progress
from signdata.errors import SigndataError
from signdata.extraction.features.settings import check_name, differences
from signdata.extraction.spool import Problem, Spooled
from signdata.jobs import Task, Workspace
from signdata.schema import Shard, Split, StreamInfo
from signdata.store import Corpus, check_stream_name, finish_stream, layout, write_stream_shard
from signdata.store.files import capped, digest_of
from signdata.store.frame_column import Frames
from signdata.store.streams import Stream


@dataclass(frozen=True)
class Summary:
    info: StreamInfo
    added: int
    """Samples that got features in this run, or in the run that it resumed."""
    frames: int
    kept: int
    """Samples that had them already."""
    problems: list[Problem]
    report: Path


def stream_folder(corpus: Corpus, name: str) -> Path:
    check_stream_name(corpus.path, "features", check_name(name))
    return corpus.path / "features" / name


def stored_stream(corpus: Corpus, name: str) -> Stream | None:
    """Read afresh, and to be called with the folder locked."""
    if name not in corpus.feature_names:
        return None
    return Stream(corpus.path, "features", name, corpus.folder.index["id"])


def refuse_mixing(corpus: Corpus, stored: Stream | None, new: StreamInfo) -> None:
    if stored and (found := differences(stored.info, new)):
        raise SigndataError(
            f"{corpus.path} has features named {new.name!r} that were made differently: "
            f"{'; '.join(found[:3])}. Choose another --name, or delete "
            f"{corpus.path / 'features' / new.name} to replace them."
        )


def read_report(folder: Path) -> list[Problem]:
    path, problems = folder / layout.REPORT, []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        # A damaged line must not stop the work: extracting its sample reports it afresh.
        with suppress(ValueError, TypeError, KeyError):
            fields = json.loads(line)
            problems.append(Problem(*(str(fields[name]) for name in Problem._fields)))
    return problems


def write_report(folder: Path, problems: Sequence[Problem]) -> Path:
    path = folder / layout.REPORT
    lines = (json.dumps(problem._asdict(), ensure_ascii=False) + "\n" for problem in problems)
    if problems:
        atomic.write_text(path, "".join(lines).encode(errors="backslashreplace").decode())
    else:
        path.unlink(missing_ok=True)
    return path


def merge(
    corpus: Corpus,
    work: Workspace,
    info: StreamInfo,
    stored: Stream | None,
    new: Mapping[str, Spooled],
    dropped: Collection[str] = (),
    made_from: Mapping[str, str] | None = None,
) -> None:
    """Rewritten shards get new names, so the stored features stay whole until the last step."""
    if not new and not dropped:
        return
    ids: list[str] = corpus.folder.index["id"].to_pylist()
    frame_bytes = info.width * np.dtype(info.dtype).itemsize

    def array(row: int) -> Frames | None:
        if ids[row] in new:
            return new[ids[row]].read(work.spool).astype(info.dtype, copy=False)
        return stored.stored(row) if stored and ids[row] not in dropped else None

    def differs(row: int) -> bool:
        """A run that was killed at its very end has stored its arrays already."""
        if stored is None or len(stored.stored(row)) != counts[row]:
            return True
        return (values := array(row)) is not None and values.tobytes() != stored.stored(
            row
        ).tobytes()

    counts = stored.frame_counts.tolist() if stored else [0] * len(ids)
    changed = [False] * len(ids)
    for row, sample in enumerate(ids):
        if sample in new or sample in dropped:
            counts[row] = new[sample].frames if sample in new else 0
            changed[row] = differs(row)

    def write(split: Split, key: str, rows: Sequence[int]) -> Shard:
        arrays = ((ids[row], array(row)) for row in rows)
        return write_stream_shard(corpus.path, "features", info, split, key, arrays)

    shards: dict[int, Shard] = {}
    tasks: dict[int, Task[Shard]] = {}
    for split, span, shard in _stretches(corpus, stored):
        if stored and shard and stored.info == info and not any(changed[span.start : span.stop]):
            shards[span.start] = shard
            continue
        for rows in capped(span, lambda r: counts[r] * frame_bytes, layout.SHARD_BYTES, len(span)):
            content = [f"{counts[row]} {new.get(ids[row])}" for row in rows]
            key = f"{rows[0]:07}"
            if stored:
                key += f"-{digest_of([info.dtype, *content])[:8]}"
            receipt = f"shard-{key}-{digest_of([info.dtype, *content])}"
            tasks[rows[0]] = Task(receipt, write, (split, key, rows), size=0, local=True)
    with progress.track("Storing", len(tasks), "shards") as advance:
        for first, written in zip(tasks, work.run(tasks.values()), strict=True):
            shards[first] = written
            advance(1)
    clips = dict(zip(ids, stored.made_from.to_pylist(), strict=True)) if stored else {}
    clips |= dict.fromkeys(dropped) | dict(made_from or {})
    ordered = [shards[first] for first in sorted(shards)]
    finish_stream(corpus.path, "features", info, ordered, list(map(clips.get, ids)))


def _stretches(
    corpus: Corpus, stored: Stream | None
) -> Iterator[tuple[Split, range, Shard | None]]:
    """The rows of each stored shard or, at first, of each split."""
    splits: list[Split] = corpus.folder.index["split"].to_pylist()
    shards: Sequence[Shard | None]
    if stored:
        shards, sizes = stored.manifest.shards, [shard.rows for shard in stored.manifest.shards]
    else:
        sizes = [len(list(members)) for _, members in groupby(splits)]
        shards = [None] * len(sizes)
    for shard, size, end in zip(shards, sizes, accumulate(sizes), strict=True):
        yield splits[end - 1], range(end - size, end), shard
