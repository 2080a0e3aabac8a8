"""A download in, a data set out."""

import os
import shlex
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from signdata.atomic import WORK
from signdata.conversion.catalog import Catalog, FoundFiles, KnownSource
from signdata.conversion.corrections import Corrections, read_corrections
from signdata.conversion.drafts import list_samples
from signdata.conversion.join_samples import SampleJoin
from signdata.conversion.join_video import VideoJoin
from signdata.conversion.plan import Plan
from signdata.conversion.publish import Publisher
from signdata.conversion.recordings import assemble_frames, choose_recordings
from signdata.conversion.report import Changes, Conversion, ReportLine
from signdata.conversion.staged import VIDEO_MODES, Job, VideoMode
from signdata.conversion.unused_files import Refusal, UnusedFiles
from signdata.conversion.update import Earlier
from signdata.corpora.reader import LabelReader, OptionsNeededError, Reader
from signdata.corpora.registry import flag_of, reader_for
from signdata.errors import SigndataError, UsageError, some_of
from signdata.jobs import Engine, Workspace
from signdata.sources import Source, open_sources
from signdata.store import layout
from signdata.store.files import digest_of
from signdata.store.folder import Folder
from signdata.store.reports import read_report
from signdata.store.updating import complete_update, remove_unused_shards, streams_locked
from signdata.video import require_ffmpeg

PathLike = str | os.PathLike[str]


def convert(
    corpus: str | type[Reader],
    sources: PathLike | Iterable[PathLike],
    out: PathLike | None = None,
    *,
    update: bool = False,
    prune: bool = False,
    video: VideoMode = "auto",
    views: Iterable[str] | None = None,
    names_encoding: str | None = None,
    strict: bool = False,
    dry_run: bool = False,
    check_space: bool = True,
    engine: Engine | None = None,
    **options: Any,
) -> Conversion:
    """Convert folders and archives, in any order, into the data set `out`.

    >>> convert("custom", ["labels.csv", "videos/"], "corpus", language="de").splits
    {'train': 90, 'test': 10}

    Video in a folder is linked and video in an archive is copied, the first view only, unless
    `video` and `views` say otherwise. `strict` stops at the first rejected record. `dry_run` checks
    everything and leaves `out` alone. `options` are the corpus's own.

    Called again, it continues an unfinished `out`, and adds any new video to a finished one.
    `update` also takes changed texts, rows and keypoints. What came from sources that are not given
    stays, unless `prune` is set.
    """
    if video not in VIDEO_MODES:
        raise UsageError(f"--video is one of {', '.join(VIDEO_MODES)}, not {video!r}.")
    if prune and not update:
        raise UsageError("--prune is a way to update a data set. Add --update.")
    if video == "compact":
        require_ffmpeg()
    root = None if out is None else Path(out).expanduser().resolve()
    paths = [Path(p) for p in ([sources] if isinstance(sources, str | os.PathLike) else sources)]
    options = {name: value for name, value in options.items() if value is not None}
    folder = _existing(root, dry_run) if root and (update or not dry_run) else None

    corrections = None
    if folder and update:
        corrections = _corrections(folder, paths, names_encoding)
        corpus = folder.manifest.corpus.name if corrections and isinstance(corpus, str) else corpus
    reader, options, same_options = _reader(corpus, {} if corrections else options, folder, update)
    if reader.only_explains:
        dry_run, video = True, "none"
    elif root is None and not dry_run:
        raise UsageError("Say where to write the data set, with -o DIR.")
    earlier = Earlier(folder, reader, update, prune and not corrections)
    earlier.fixed |= corrections is not None
    encoding = names_encoding or reader.names_encoding
    opened = [] if corrections else open_sources(paths, root, encoding, earlier.rename)
    known = earlier.know(opened, video, _views(reader, views, earlier), same_options)
    roots = [path.resolve().as_posix() for path in paths if path.is_dir()]
    request = _Request(
        *(reader, options, opened, known, roots, earlier, corrections or Corrections()),
        *(encoding, strict, check_space, engine or Engine()),
    )
    if root is None or dry_run:
        try:
            with tempfile.TemporaryDirectory(prefix="signdata-") as scratch:
                return replace(request.run(Path(scratch).resolve(), dry_run=True), path=root)
        except OptionsNeededError as error:
            words = [
                "signdata",
                "convert",
                reader.info.name,
                *map(str, paths),
                "-o",
                str(out or "DIR"),
            ]
            command = f"\nTo start from:\n  {shlex.join(words)} {error.suggested}"
            raise UsageError(f"{error}{command * bool(error.suggested)}") from None
    if folder and not (earlier.read or update or (root / WORK).exists()):
        earlier.require_same_samples(Catalog(root, strict, known))
        return request.unchanged(folder)
    return request.run(root)


def _existing(root: Path, dry_run: bool) -> Folder | None:
    if (root / layout.STAGED).is_dir() and not dry_run:
        with Workspace(root, "completing an update", update=True, restart=True) as work:
            complete_update(root)
            work.finish()
    return Folder(root) if (root / layout.MANIFEST).is_file() else None


def _corrections(folder: Folder, paths: Sequence[Path], encoding: str | None) -> Corrections | None:
    """An export that a data set was converted from is a source like any other."""
    own = {source["name"] for source in folder.manifest.sources if int(source["content"], 16)}
    if any(path.name in own for path in paths):
        return None
    likely = [
        path
        for path in paths
        if not path.is_dir() or any(path.glob("*.eaf")) or any(path.glob("*/*.eaf"))
    ]
    if not likely or not any(p.is_dir() or p.suffix.lower() in (".eaf", ".zip") for p in likely):
        return None
    try:
        opened = open_sources(paths, folder.root, encoding)
    except SigndataError:
        return None  # The conversion proper says why.
    return read_corrections(opened, folder)


def _reader(
    corpus: str | type[Reader], options: dict[str, Any], folder: Folder | None, update: bool
) -> tuple[Reader, dict[str, Any], bool]:
    """With the data set's options, unless an update gives others; and whether they are the same."""
    reader = reader_for(corpus, **options)
    options = to_jsonable_python(options)
    if folder is None:
        return reader, options, True
    stored, root = folder.manifest.options, folder.root
    if folder.manifest.corpus.name != reader.info.name:
        raise SigndataError(
            f"{root} already holds a {folder.manifest.corpus.name} data set. Give a new folder."
        )
    changed = [name for name in options if options[name] != stored.get(name)]
    if changed and (not update or folder.manifest.selections):
        name = changed[0]
        raise SigndataError(
            f"{root} was converted with {flag_of(name)} {stored.get(name) or 'unset'}, not "
            f"{options[name]}. Add --update to change that, or convert into a new folder."
        )
    return reader_for(corpus, **stored | options), stored | options, not changed


def _views(reader: Reader, asked: Iterable[str] | None, earlier: Earlier) -> tuple[str, ...]:
    names = [asked] if isinstance(asked, str) else list(asked or ())
    wanted = {part.strip().lower() for name in names for part in name.split(",")}
    if unknown := wanted - {"all", *reader.views}:
        raise UsageError(
            f"{reader.info.name} has no view {some_of(sorted(unknown))}. "
            f"Choose from {', '.join(reader.views)} and all."
        )
    wanted = wanted or {view for source in earlier.sources.values() for view in source.views}
    return tuple(view for view in reader.views if wanted & {view, "all"}) or reader.views[:1]


@dataclass(frozen=True)
class _Request:
    reader: Reader
    options: dict[str, Any]
    sources: Sequence[Source]
    known: dict[str, KnownSource]
    roots: Sequence[str]
    earlier: Earlier
    corrections: Corrections
    names_encoding: str | None
    strict: bool
    check_space: bool
    engine: Engine

    def identity(self, root: Path) -> dict[str, Any]:
        """All that decides the output."""
        earlier, folder = self.earlier, self.earlier.folder
        given = [self.known[source.name] for source in self.sources]
        linkable = (
            s for s in self.sources if s.location.is_dir() and self.known[s.name].mode != "none"
        )
        return {
            "corpus": self.reader.info.name,
            "--video": sorted({source.mode for source in given}),
            "--views": sorted({view for source in given for view in source.views}),
            "--names-encoding": self.names_encoding,
            "options": self.options,
            "sources": [{source.name: source.fingerprint} for source in given],
            # Receipts hold absolute paths, into the spool and to linked video.
            "the output": root,
            "the place of the sources": [source.location for source in linkable],
            "the folders given": [
                path for path in self.roots if path not in {s.path for s in given}
            ],
            "the update": folder and [folder.manifest.revision, earlier.fixed, earlier.prune],
            "the sources' dates": folder and [source.changed for source in given],
            "the corrections": [
                digest_of([s.model_dump_json(exclude={"keypoints"})])
                for s in self.corrections.samples.values()
            ],
        }

    def run(self, root: Path, dry_run: bool = False) -> Conversion:
        self.reader.note_given(name for source in self.sources for name in source.given)
        folder = self.earlier.folder
        in_place = folder is not None and not dry_run
        # An update that was stopped has changed nothing, so another may start afresh.
        with Workspace(root, self.identity(root), update=in_place, restart=in_place) as work:
            if folder and in_place:
                with streams_locked(root):
                    if Folder(root).manifest != folder.manifest:
                        raise SigndataError(f"{root} has just been changed. Run the command again.")
            job = Job(
                self.reader,
                root,
                work.spool,
                folder.manifest.revision + 1 if folder else 0,
                dry_run,
            )
            try:
                conversion = self._steps(job, work)
            except (Refusal, OptionsNeededError):
                work.discard()
                if in_place:
                    remove_unused_shards(root)
                raise
            if in_place and conversion.outcome == "unchanged":
                remove_unused_shards(root)
            work.finish()
        return conversion

    def _steps(self, job: Job, work: Workspace) -> Conversion:
        reader, earlier, folder = self.reader, self.earlier, self.earlier.folder
        catalog = Catalog(job.spool, self.strict, self.known, self.roots)
        plan = Plan(job, work, catalog, earlier, UnusedFiles(reader), self.check_space)
        run = partial(work.run, engine=self.engine)

        for result in run(plan.tasks([s for s in self.sources if s.name in earlier.read])):
            catalog.add(result)
        for line in (*plan.unused.unopened, *self.corrections.notes):
            catalog.note(line)
        catalog.settle()
        samples_given = earlier.check_sources(catalog)
        labels = earlier.restore(catalog)
        assemble_frames(reader, catalog)
        remembered = earlier.staying_recordings(catalog)
        known_video = any(earlier.holds(each) for each in catalog.videos.values() if earlier.fixed)
        choose_recordings(reader, catalog, remembered, earlier.copies, earlier.updating)

        found = FoundFiles(catalog)
        drafts = list_samples(reader, catalog, found, earlier, labels)
        video = VideoJoin(plan, found, drafts)
        used, spare = video.run(run)
        known_video |= earlier.subset and video.offered > 0
        samples = SampleJoin(plan, found, drafts, self.corrections.samples)
        pending = samples.prepare()
        if not drafts:
            raise plan.unused.refusal([source.name for source in self.sources], catalog.notes)
        estimate = video.estimate
        if job.dry_run and (folder or isinstance(reader, LabelReader)):
            estimate += sum(len(parts.frames) * samples.skeleton.width * 4 for _, parts in pending)
        else:
            samples.write(pending, run)

        publisher = Publisher(plan, drafts, used, spare, samples.skeleton, samples.track)
        changes = publisher.changes(folder) if folder else None
        conversion = Conversion(reader.info, job.root, "converted", changes=changes)
        if job.dry_run:
            shards = [s for s in catalog.shards.values() if s.split or s in publisher.video_shards]
            conversion.outcome, conversion.size = "dry run", estimate + sum(s.size for s in shards)
            return conversion.tally(publisher.lines())
        if folder and changes is not None:
            if not earlier.updating and not changes:
                self._refuse_unless_known(plan, samples_given or known_video)
                return self.unchanged(folder)
            if not earlier.updating and (lost := changes.changed.get("video removed")):
                raise Refusal(
                    f"That would leave {some_of(lost)} without video. If it should, add --update."
                )
            if not changes and not publisher.has_news(folder, self.options):
                return replace(self.unchanged(folder), changes=changes)
            conversion.outcome = "updated" if earlier.updating else "video added"
            conversion.outcome = conversion.outcome if changes else "unchanged"
        conversion.size = publisher.commit(
            conversion.tallying(publisher.lines()), self.options, changes
        )
        return conversion

    def _refuse_unless_known(self, plan: Plan, known: bool) -> None:
        """Sources that add nothing are no mistake only if the data set has what they hold."""
        notes = [line for line in plan.catalog.notes if line.status != "kept"]
        new, old = (
            {line.file for line in lines if line.status == "rejected"}
            for lines in (notes, self.earlier.notes)
        )
        if self.earlier.read and (new - old or not known):
            names = [source.name for source in self.sources]
            refusal = plan.unused.refusal(names, notes, "video that this data set could take")
            raise Refusal(f"{refusal}\nTo add samples as well, give --update.")

    def unchanged(self, folder: Folder) -> Conversion:
        conversion = Conversion(folder.manifest.corpus, folder.root, "unchanged", changes=Changes())
        conversion.tally(read_report(folder.root, ReportLine))
        if self.strict and conversion.rejections:
            raise SigndataError(f"Stopped by --strict at {conversion.rejections[0].describe()}")
        return conversion
