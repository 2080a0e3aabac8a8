"""The steps of one run, in a locked workspace."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from signdata.corpora.engine.catalog import Catalog
from signdata.corpora.engine.footage import Footage
from signdata.corpora.engine.history import History, Provenance, provenance
from signdata.corpora.engine.job import Job, VideoMode
from signdata.corpora.engine.label_join import LabelJoin, add_label_shards
from signdata.corpora.engine.leftovers import Refusal
from signdata.corpora.engine.sequences import account_for_keypoint_files
from signdata.corpora.engine.table_join import TableJoin
from signdata.corpora.engine.walk import VIDEO_ROLES, Walk
from signdata.corpora.reader import Reader, TableReader
from signdata.corpora.report import Record, Summary, write_report
from signdata.errors import SigndataError, some_of
from signdata.jobs import Engine, Workspace
from signdata.progress import track
from signdata.schema import SPLITS, Shard, Skeleton
from signdata.sources import Source
from signdata.store import finish_dataset, finish_stream, finish_video, layout
from signdata.store.files import remove_unlisted

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """All that decides the output."""

    sources: Sequence[Source]
    video: VideoMode
    views: tuple[str, ...]
    options: dict[str, Any]

    def identity(self, reader: Reader, root: Path) -> dict[str, Any]:
        folders = [source.location for source in self.sources if source.location.is_dir()]
        return {
            "corpus": reader.info.name,
            "--video": self.video,
            "--views": self.views,
            "options": self.options,
            "sources": [{source.name: source.fingerprint} for source in self.sources],
            # Receipts hold absolute paths, into the spool and to linked video.
            "the output": root,
            "the place of the sources": [] if self.video == "none" else folders,
        }


@dataclass(frozen=True)
class Settings:
    strict: bool
    check_space: bool
    engine: Engine


@contextmanager
def running(
    reader: Reader,
    request: Request,
    settings: Settings,
    root: Path,
    history: History | None = None,
    dry_run: bool = False,
) -> Iterator["Run"]:
    reader.note_given(name for source in request.sources for name in source.given)
    with Workspace(root, request.identity(reader, root), update=history is not None) as work:
        job = Job(reader, root, work.spool, request.video, request.views, dry_run, bool(history))
        try:
            with closing(Catalog(work.spool / "catalog.sqlite", settings.strict)) as catalog:
                yield Run(job, request, settings, work, catalog, history)
        except Refusal:
            work.discard()
            if history:
                remove_unlisted([root / layout.VIDEO], root, history.video_shards)
            raise
        except sqlite3.OperationalError as error:
            raise SigndataError(
                f"Cannot keep the list of files in {work.spool}: {error}. "
                "If the disk is full, free some space; then run the command again."
            ) from None
        work.finish()


class Run:
    def __init__(
        self,
        job: Job,
        request: Request,
        settings: Settings,
        work: Workspace,
        catalog: Catalog,
        history: History | None,
    ) -> None:
        self._job, self._request, self._settings, self._catalog = job, request, settings, catalog
        self._run = partial(work.run, engine=settings.engine)
        self._walk = Walk(job, work, history.next_number if history else 0, settings.check_space)
        self._footage = Footage(job, catalog)
        self._labels: list[Shard] = []
        self._track_bytes = 0
        self._report = work.spool / layout.REPORT

    def create(self) -> Summary:
        job, catalog, footage = self._job, self._catalog, self._footage
        sources = self._read(self._request.sources)
        shards, skeleton = self._join_samples()
        account_for_keypoint_files(catalog)
        footage.join(self._run, self._walk.numbers, self._settings.check_space)
        if not shards:
            raise self._refusal("sample")
        size = sum(shard.size for shard in (*shards, *footage.shards)) + footage.estimate
        summary = Summary(job.reader.info, job.root, "converted", size + self._track_bytes)
        if job.dry_run:
            summary.outcome = "dry run"
            return summary.tally(self._records())
        write_report(job.root / layout.REPORT, summary.tallying(self._records()))
        if len(footage):
            finish_video(job.root, footage, footage.shards)
        else:
            remove_unlisted([job.root / layout.VIDEO], job.root, [])
        finish_dataset(job.root, job.reader.info, shards, skeleton, sources, self._request.options)
        return summary

    def add_video(self, history: History, read: Sequence[Provenance | None]) -> Summary | None:
        """None if the sources hold nothing that the data set lacks."""
        job, catalog, footage = self._job, self._catalog, self._footage
        history.fill(catalog, job.reader)
        footage.shards += history.video_shards
        pairs = zip(self._request.sources, read, strict=True)
        sources = self._read([source for source, entry in pairs if entry is None])
        given = [*sources, *filter(None, read)]
        same_samples = history.require_same_samples(given)
        footage.join(self._run, self._walk.numbers, self._settings.check_space)
        if not footage.added:
            if history.has_not_seen(catalog.notes()) or not (footage.known or same_samples):
                raise self._refusal("video that this data set could take")
            remove_unlisted([job.root / layout.VIDEO], job.root, history.video_shards)
            return None
        size = sum(shard.size for shard in footage.shards if shard not in history.video_shards)
        summary = Summary(history.info, job.root, "video added", size)
        records = chain(self._records(), history.earlier_notes(catalog))
        # It waits in the spool until the video that it describes is in place.
        write_report(self._report, summary.tallying(records))
        finish_video(job.root, footage, footage.shards, [*history.video_sources, *sources])
        self._report.replace(job.root / layout.REPORT)
        if history.features:
            logger.warning(
                "The features %s were made before this video was added. Extract them again.",
                some_of(history.features),
            )
        return summary

    def republish(self, history: History) -> None:
        root = self._job.root
        if history.video:
            finish_video(root, history.video, history.video_shards, history.video_sources)
        if self._report.exists():
            self._report.replace(root / layout.REPORT)
        remove_unlisted((root / split for split in SPLITS), root, history.sample_shards)

    def _read(self, sources: Sequence[Source]) -> list[Provenance]:
        catalog, contents = self._catalog, [0] * len(sources)
        job, modes = self._job, ["none"] * len(sources)
        for harvest in self._run(self._walk.tasks(sources)):
            if video := next((p for p in harvest.pieces[:1] if p.role in VIDEO_ROLES), None):
                usual = "link" if video.facts.get("linked") else "copy"
                modes[harvest.source] = usual if job.video == "auto" else job.video
            contents[harvest.source] += harvest.content
            catalog.add_pieces(harvest.pieces)
            for record in harvest.records:
                if record.status == "rejected":
                    catalog.note(record)
            self._labels += add_label_shards(catalog, harvest)
            self._footage.shards += [shard for shard in harvest.shards if shard.split is None]
        for record in self._walk.leftovers.unopened:
            catalog.note(record)
        catalog.drop_replaced_files()
        catalog.drop_packed_copies()
        self._footage.gather()
        views = () if job.video == "none" else job.views
        return [provenance(*facts, views) for facts in zip(sources, contents, modes, strict=True)]

    def _join_samples(self) -> tuple[list[Shard], Skeleton]:
        job, shards = self._job, []
        with track("Joining", unit="samples") as advance:
            if isinstance(job.reader, TableReader):
                rows = TableJoin(job, job.reader, self._catalog)
                for written in self._run(rows.tasks()):
                    rows.note(written)
                    shards.append(written.shard)
                    advance(written.shard.rows)
                return shards, rows.skeleton
            labels, tracks = LabelJoin(job, self._catalog, self._labels), []
            for shard, track_shard in self._run(labels.tasks()):
                shards.append(shard)
                tracks += [track_shard] if track_shard else []
                advance(shard.rows)
        if labels.track and tracks:
            finish_stream(job.root, "tracks", labels.track, tracks)
            self._track_bytes = sum(shard.size for shard in tracks)
        return shards, job.skeleton

    def _records(self) -> Iterator[Record]:
        yield from (record for record, _ in self._catalog.samples())
        yield from self._catalog.notes()
        yield from self._walk.leftovers.records()

    def _refusal(self, wanted: str) -> Refusal:
        names = [source.name for source in self._request.sources]
        return self._walk.leftovers.refusal(names, self._catalog.notes(), wanted)
