"""A download in, a data set out."""

import os
import shlex
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from signdata.atomic import WORK
from signdata.conversion.catalog import Catalog, FoundFiles, StrictError
from signdata.conversion.corrections import Corrections, read_corrections
from signdata.conversion.drafts import list_samples
from signdata.conversion.join_samples import SampleJoin
from signdata.conversion.join_video import VideoJoin
from signdata.conversion.ledger import Ledger
from signdata.conversion.plan import Plan
from signdata.conversion.publish import Publisher
from signdata.conversion.recordings import assemble_frames, choose_recordings
from signdata.conversion.recutting import RecutNeededError
from signdata.conversion.refusals import refuse_loss, refuse_strangers, require_same_samples
from signdata.conversion.report import Changes, Conversion, ReportLine
from signdata.conversion.scope import Scope, rename, reopen, scope_of
from signdata.conversion.staged import VIDEO_MODES, Job, VideoMode
from signdata.conversion.unused_files import Refusal, UnusedFiles
from signdata.conversion.update import Earlier
from signdata.corpora.own_recordings import OwnRecordings
from signdata.corpora.reader import LabelReader, OptionsNeededError, Reader
from signdata.corpora.registry import flag_of, merged, reader_for
from signdata.errors import SigndataError, UsageError, some_of
from signdata.jobs import Engine, Workspace
from signdata.sources import Source, UncheckedDamageError, open_sources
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
    """Convert a corpus's folders and archives into a data set, as `signdata convert` does.

    Called again with the same `out`, it continues an unfinished conversion, or adds any new video
    to a finished one.

    Args:
        corpus: `niasl2021`, `phoenix2014t`, `how2sign`, `custom`, `elan` or `subtitles`, or a
            `Reader` class of your own.
        sources: Folders, archives and single files, in any order.
        out: The data set's folder. Only a dry run can do without it.
        update: Bring an existing data set in line with changed texts, rows and keypoints. What
            came from sources that are not given stays.
        prune: With `update`, remove all that the given sources do not hold.
        video: How to store video: `link`, `copy`, `compact` or `none`. With `auto`, video in a
            folder is linked and video in an archive is copied.
        views: The cameras to take, such as `["front", "left"]` or `["all"]`. By default, the
            front view.
        names_encoding: The encoding of file names that are not in Unicode, such as `cp949`.
        strict: Stop at the first rejected record.
        dry_run: Read and check everything, and write no data set.
        check_space: Refuse to copy video that is estimated not to fit on the disk.
        engine: Where the work runs. By default, on all cores.
        **options: The corpus's own options, such as `language` or `columns`.

    Returns:
        The counts of what was stored and rejected and, for an existing data set, what changed.

    Raises:
        SigndataError: The sources give no sample, an archive is damaged, or an update would lose
            something. A single bad record is only reported, unless `strict` is set.

    Examples:
        >>> made = convert("custom", ["labels.csv", "videos/"], "corpus", language="de")
        >>> made.splits
        {'train': 90, 'test': 10}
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

    corrections = _corrections(folder, paths, names_encoding) if folder and update else None
    if folder and corrections:
        corpus = folder.manifest.corpus.name if isinstance(corpus, str) else corpus
        options, paths, prune = {}, [], False
    reader, options, same_options = _reader(corpus, options, folder, update)
    if reader.only_explains:
        dry_run, video = True, "none"
    elif root is None and not dry_run:
        raise UsageError("Say where to write the data set, with -o DIR.")

    ledger = (Ledger.read(folder) or Ledger.from_report(folder, reader)) if folder else Ledger()
    encoding = names_encoding or reader.names_encoding
    opened = open_sources(paths, root, encoding, partial(rename, ledger, folder))
    fixed = folder is not None and (not update or bool(corrections or folder.manifest.selections))
    names = {source.name for source in opened}
    absent = [old.name for old in ledger.sources if old.content and old.name not in names]
    if absent and not prune and not same_options:
        raise SigndataError(
            f"Other options make every sample again, so give {some_of(absent)} too."
        )
    # Without a ledger, samples can only be made again from all their sources.
    fixed |= bool(absent) and not prune and not ledger.knows_samples
    wanted = _views(reader, views, ledger)
    scoped = partial(
        scope_of, ledger, folder, opened, video, wanted, skip=same_options, prune=prune
    )
    scope = scoped(fixed=fixed)
    # Video that comes later decides how keypoints and tiers are cut, so their samples are remade.
    cut = isinstance(reader, OwnRecordings) and (ledger.keypoints or ledger.annotations)
    if cut and scope.read and not update and not absent and ledger.knows_samples:
        scope = scoped(fixed=(fixed := False))
    request = _Request(
        reader=reader,
        options=options,
        sources=opened,
        roots=[path.resolve().as_posix() for path in paths if path.is_dir()],
        earlier=Earlier(folder, ledger, scope, update, prune, fixed, same_options),
        corrections=corrections or Corrections(),
        names_encoding=encoding,
        strict=strict,
        check_space=check_space,
        engine=engine or Engine(),
        scoped=scoped,
    )
    if root is None or dry_run:
        try:
            with tempfile.TemporaryDirectory(prefix="signdata-") as scratch:
                return replace(request.run(Path(scratch).resolve(), dry_run=True), path=root)
        except OptionsNeededError as error:
            words = f"signdata convert {reader.info.name} {shlex.join(map(str, paths))}"
            command = (
                f"\nTo start from:\n  {words} -o {shlex.quote(str(out or 'DIR'))} {error.suggested}"
            )
            raise UsageError(f"{error}{command * bool(error.suggested)}") from None
    if folder and not (scope.read or update or (root / WORK).exists()):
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
    options = {name: merged(name, stored.get(name), value) for name, value in options.items()}
    changed = [name for name in options if options[name] != stored.get(name)]
    if changed and (not update or folder.manifest.selections):
        name, cure = changed[0], "Add --update to change that, or convert into a new folder."
        if folder.manifest.selections:
            cure = "It is a subset: update the whole data set, and filter that again."
        raise SigndataError(
            f"{root} was converted with {flag_of(name)} {stored.get(name) or 'unset'}, not "
            f"{options[name]}. {cure}"
        )
    return reader_for(corpus, **stored | options), stored | options, not changed


def _views(reader: Reader, asked: Iterable[str] | None, ledger: Ledger) -> tuple[str, ...]:
    names = [asked] if isinstance(asked, str) else list(asked or ())
    wanted = {part.strip().lower() for name in names for part in name.split(",")}
    if unknown := wanted - {"all", *reader.views}:
        raise UsageError(
            f"{reader.info.name} has no view {some_of(sorted(unknown))}. "
            f"Choose from {', '.join(reader.views)} and all."
        )
    wanted = wanted or {view for source in ledger.sources for view in source.views}
    return tuple(view for view in reader.views if wanted & {view, "all"}) or reader.views[:1]


@dataclass(frozen=True)
class _Request:
    reader: Reader
    options: dict[str, Any]
    sources: Sequence[Source]
    roots: Sequence[str]
    earlier: Earlier
    corrections: Corrections
    names_encoding: str | None
    strict: bool
    check_space: bool
    engine: Engine
    scoped: Callable[..., Scope]
    recut: RecutNeededError | None = None
    """Why sources that were not given are read, and what to say if they have changed."""

    def identity(self, root: Path) -> dict[str, Any]:
        """All that decides the output."""
        earlier, folder = self.earlier, self.earlier.folder
        given = [earlier.scope.known[name] for name in sorted(earlier.scope.given)]
        linkable = (s for s in given if s.changed and s.mode != "none")
        return {
            "corpus": self.reader.info.name,
            "--video": sorted({source.mode for source in given}),
            "--views": sorted({view for source in given for view in source.views}),
            "--names-encoding": self.names_encoding,
            "options": self.options,
            "sources": [{source.name: source.fingerprint} for source in given],
            # Receipts hold absolute paths, into the spool and to linked video.
            "the output": root,
            "the place of the sources": [source.path for source in linkable],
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
        try:
            return self._in_workspace(root, dry_run)
        except RecutNeededError as error:
            if (request := self._rereading(error)) is None:
                raise
        return request.run(root, dry_run)

    def _rereading(self, error: RecutNeededError) -> "_Request | None":
        """With the sources that were missed too. None if they have gone, or would not help."""
        earlier, scope = self.earlier, self.earlier.scope
        assert earlier.folder
        absent = {*error.sources} - scope.given - scope.reread
        again = reopen(earlier.ledger, earlier.folder, absent, self.names_encoding)
        if len(again) < len(absent) or not (again or (error.sources and earlier.fixed)):
            return None
        sources = sorted([*self.sources, *again], key=lambda source: source.name)
        scope = self.scoped(fixed=False).rereading(
            [s for s in sources if s.name not in scope.given]
        )
        earlier = replace(earlier, scope=scope, fixed=False, orphans=set(), moved={})
        return replace(self, sources=sources, earlier=earlier, recut=error)

    def _in_workspace(self, root: Path, dry_run: bool) -> Conversion:
        given = [name for source in self.sources for name in source.given]
        if self.recut:
            given += (table.file for table in self.earlier.ledger.tables)
        self.reader.note_given(given)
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
            except (Refusal, OptionsNeededError, StrictError, UncheckedDamageError) as error:
                if isinstance(error, StrictError) and not in_place:
                    raise  # Its work serves the same command without --strict.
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
        catalog = Catalog(job.spool, self.strict, earlier.scope.known, self.roots)
        plan = Plan(job, work, catalog, earlier, UnusedFiles(reader), self.check_space)
        run = partial(work.run, engine=self.engine)

        for result in run(plan.tasks([s for s in self.sources if s.name in earlier.scope.read])):
            catalog.add(result)
        for line in (*plan.unused.unopened, *self.corrections.notes):
            catalog.note(line)
        if self.recut and any(
            catalog.sources[name].content != earlier.sources[name].content
            for name in earlier.scope.reread
        ):
            raise self.recut
        catalog.settle()
        only_video = folder is not None and (earlier.fixed or not earlier.updating)
        known = only_video and require_same_samples(earlier, catalog)
        labels = earlier.restore(catalog)
        assemble_frames(reader, catalog)
        remembered = earlier.staying_recordings(catalog)
        known |= only_video and earlier.holds_any(catalog.videos.values())
        choose_recordings(reader, catalog, remembered, earlier.copies, earlier.updating)

        found = FoundFiles(catalog, partial(self._is_preferred, catalog), earlier.origins(catalog))
        drafts = list_samples(reader, catalog, found, earlier, labels)
        video = VideoJoin(plan, found, drafts)
        used, spare = video.run(run)
        known |= earlier.subset and video.offered > 0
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
        changes = publisher.reconcile(folder) if folder else None
        if changes is not None:
            if self.recut and changes.removed:
                raise self.recut
            refuse_loss(plan, drafts, changes)
        conversion = Conversion(reader.info, job.root, "converted", changes=changes)
        if job.dry_run:
            shards = [s for s in catalog.shards.values() if s.split or s in publisher.video_shards]
            conversion.outcome, conversion.size = "dry run", estimate + sum(s.size for s in shards)
            return conversion.tally(publisher.lines())
        if folder and changes is not None:
            if not earlier.updating and not changes:
                refuse_strangers(plan, known)
                return self.unchanged(folder)
            if not changes and not publisher.has_news(folder, self.options):
                return replace(self.unchanged(folder), changes=changes)
            conversion.outcome = "updated" if earlier.updating else "video added"
            conversion.outcome = conversion.outcome if changes else "unchanged"
        conversion.size = publisher.commit(
            conversion.tallying(publisher.lines()), self.options, changes
        )
        return conversion

    def _is_preferred(self, catalog: Catalog, file: str) -> bool:
        """An update takes what is given, and otherwise what the data set has goes first."""
        return self.earlier.is_given(catalog, file) == self.earlier.updating

    def unchanged(self, folder: Folder) -> Conversion:
        conversion = Conversion(folder.manifest.corpus, folder.root, "unchanged", changes=Changes())
        conversion.tally(read_report(folder.root, ReportLine))
        if self.strict and conversion.rejections:
            raise SigndataError(f"Stopped by --strict at {conversion.rejections[0].describe()}")
        return conversion
