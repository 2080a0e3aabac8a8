"""A download in, a data set out."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from signdata.atomic import WORK
from signdata.corpora.engine.history import History
from signdata.corpora.engine.job import VIDEO_MODES, VideoMode
from signdata.corpora.engine.run import Request, Settings, running
from signdata.corpora.reader import Reader
from signdata.corpora.registry import reader_for
from signdata.corpora.report import Summary, read_report
from signdata.errors import SigndataError, UsageError, some_of
from signdata.jobs import Engine
from signdata.sources import open_sources
from signdata.store import layout
from signdata.video import require_ffmpeg

PathLike = str | os.PathLike[str]


def convert(
    corpus: str | type[Reader],
    sources: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    video: VideoMode = "auto",
    views: Iterable[str] | None = None,
    strict: bool = False,
    dry_run: bool = False,
    check_space: bool = True,
    engine: Engine | None = None,
    **options: Any,
) -> Summary:
    """Convert folders and archives, in any order, into the data set `out`.

    By default, video in a folder is linked and video in an archive is copied, the first view
    only. `strict` stops at the first rejected record. `dry_run` checks everything and leaves
    `out` alone. `options` are the corpus's own, such as `language` for `custom`.

    Called again, it continues an unfinished `out`, and adds any new video to a finished one.
    """
    options = {name: value for name, value in options.items() if value is not None}
    reader = reader_for(corpus, **options)
    if video not in VIDEO_MODES:
        raise UsageError(f"--video is one of {', '.join(VIDEO_MODES)}, not {video!r}.")
    wanted = _views(reader, views)
    if video == "compact":
        require_ffmpeg()
    root = None if out is None else Path(out).expanduser().resolve()
    paths = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if root is None and not dry_run:
        raise UsageError("Say where to write the data set, with -o DIR.")
    request = Request(open_sources(paths, ignore=root), video, wanted, options)
    settings = Settings(strict, check_space, engine or Engine())

    if root is None or dry_run:
        with (
            tempfile.TemporaryDirectory(prefix="signdata-") as scratch,
            running(reader, request, settings, Path(scratch).resolve(), dry_run=True) as run,
        ):
            return replace(run.create(), path=root)
    if (root / layout.MANIFEST).is_file():
        history = History(root, reader.info.name, options)
        return _revisit(reader_for(corpus, **history.options), request, settings, root, history)
    with running(reader, request, settings, root) as run:
        return run.create()


def _views(reader: Reader, asked: Iterable[str] | None) -> tuple[str, ...]:
    names = [asked] if isinstance(asked, str) else list(asked or ())
    wanted = {part.strip().lower() for name in names for part in name.split(",")}
    if unknown := wanted - {"all", *reader.views}:
        raise UsageError(
            f"{reader.info.name} has no view {some_of(sorted(unknown))}. "
            f"Choose from {', '.join(reader.views)} and all."
        )
    return tuple(view for view in reader.views if wanted & {view, "all"}) or reader.views[:1]


def _revisit(
    reader: Reader, request: Request, settings: Settings, root: Path, history: History
) -> Summary:
    read = [history.already_read(s, request.video, request.views) for s in request.sources]
    if not all(read):
        with running(reader, request, settings, root, history) as run:
            if summary := run.add_video(history, read):
                return summary
    else:
        history.require_same_samples([entry for entry in read if entry])
        if (root / WORK).is_dir():  # The last run was stopped during its last steps.
            with running(reader, request, settings, root, history) as run:
                run.republish(history)
    summary = Summary(history.info, root, "unchanged").tally(read_report(root / layout.REPORT))
    if settings.strict and summary.rejections:
        raise SigndataError(f"Stopped by --strict at {summary.rejections[0].describe()}")
    return summary
