"""What a finished data set was made from, and so what a further command may do to it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from signdata.corpora.engine.catalog import Catalog
from signdata.corpora.engine.job import VideoMode
from signdata.corpora.engine.leftovers import Refusal
from signdata.corpora.engine.takes import Take
from signdata.corpora.reader import Reader, TableReader
from signdata.corpora.report import STORED, Record, read_report
from signdata.errors import SigndataError, some_of
from signdata.sources import Source
from signdata.store import layout, open_corpus
from signdata.store.video.relinking import linked_files

Provenance = dict[str, Any]


def provenance(source: Source, content: int, video: str, views: Sequence[str]) -> Provenance:
    """What the manifest keeps of a source.

    `content` is the hash of its files that make samples, or 0; `video` is how its video was
    stored, if it had any; `views` are those that were looked for.
    """
    return {
        "name": source.name,
        "size": source.size,
        "fingerprint": source.fingerprint,
        "content": f"{content % 2**63:016x}",
        "video": video,
        "views": list(views),
    }


def _content(sources: Iterable[Provenance]) -> set[str]:
    return {digest for source in sources if int(digest := source.get("content", "0"), 16)}


class History:
    def __init__(self, root: Path, corpus: str, options: Mapping[str, Any]) -> None:
        self._root, self._corpus = root, open_corpus(root)
        manifest, self.video = self._corpus.manifest, self._corpus.folder.video
        if manifest.corpus.name != corpus:
            raise SigndataError(
                f"{root} already holds a {manifest.corpus.name} data set. Give a new folder."
            )
        self.options: dict[str, Any] = manifest.options
        if changed := [name for name in options if options[name] != self.options.get(name)]:
            name = changed[0]
            raise SigndataError(
                f"{root} was converted with --{name.replace('_', '-')} "
                f"{self.options.get(name) or 'unset'}, not {options[name]}. {self._afresh}"
            )
        # A filtered data set is not what its parent's sources would give.
        self._made_from = [] if manifest.selections else manifest.sources
        self.video_sources = self.video.manifest.sources if self.video else []
        self.video_shards = self.video.manifest.shards if self.video else []
        self.sample_shards = manifest.shards
        self.info, self.features = manifest.corpus, self._corpus.feature_names

    @property
    def _afresh(self) -> str:
        return f"Convert into a new folder, or delete {self._root} first."

    @property
    def next_number(self) -> int:
        """One that no video shard has had."""
        numbers = (Path(shard.path).stem.removeprefix("data-") for shard in self.video_shards)
        return max((int(number) + 1 for number in numbers if number.isdigit()), default=0)

    @cached_property
    def _has_lost_links(self) -> bool:
        return not all(Path(link.path).exists() for link in linked_files(self._corpus.folder))

    def already_read(
        self, source: Source, video: VideoMode, views: Sequence[str]
    ) -> Provenance | None:
        """Its entry, if this source can add nothing under these options."""
        entries = [
            entry
            for entry in (*self._made_from, *self.video_sources)
            if entry.get("fingerprint") == source.fingerprint
        ]
        modes = {entry["video"] for entry in entries} - {"none"}
        if modes and self.video and video not in ("auto", *modes):
            raise SigndataError(
                f"{self._root} has the video of {source.name} already, stored by --video "
                f"{max(modes)}, not {video}. {self._afresh}"
            )
        if "link" in modes and video != "none" and self._has_lost_links:
            return None  # It may be the same folder at a new place.
        read = {view for entry in entries for view in entry["views"]}
        return entries[0] if entries and (video == "none" or read >= set(views)) else None

    def require_same_samples(self, given: Sequence[Provenance]) -> bool:
        """Labels, tables and keypoints may be given again, but only all of them, unchanged.

        True if they were.
        """
        now, then = _content(given), _content(self._made_from)
        if not now or now == then:
            return bool(now)
        names = [entry["name"] for entry in given if _content([entry]) - then]
        if names:
            finding = f"{some_of(names)} has other labels, tables or keypoints than those"
        else:
            names = [entry["name"] for entry in self._made_from if _content([entry]) - now]
            finding = f"These sources lack {some_of(names)}, one of those"
        raise Refusal(
            f"{finding} that {self._root} was made from. Only video can be added to a finished "
            f"data set: for that, give the video alone. Otherwise: {self._afresh}"
        )

    def fill(self, catalog: Catalog, reader: Reader) -> None:
        """Enter the stored samples and recordings, with their lines of the report."""
        corpus, videos = self._corpus, {}
        for record in read_report(self._root / layout.REPORT):
            if record.kind == "video" and record.status in STORED:
                videos[record.id, record.view] = record
            elif record.kind == "sample" and record.status in STORED and str(record.id) in corpus:
                catalog.add_sample(record)
        splits, kinds = (corpus.column(name).to_pylist() for name in ("split", "keypoint_kind"))
        for sample_id, split, kind in zip(corpus.ids, splits, kinds, strict=True):
            if not catalog.has_sample(sample_id):
                has = ["keypoints"] if kind else []
                catalog.add_sample(Record("kept", "sample", "", [], sample_id, split, has=has))
        if isinstance(reader, TableReader):
            catalog.set_metadata(
                zip(corpus.column("metadata").to_pylist(), corpus.ids, strict=True)
            )
        for clips in (self.video or {}).values():
            for recording in (clip.recording for clip in clips):
                line = videos.get((recording.name, recording.view))
                catalog.put_take(Take.from_store(recording, line))

    def has_not_seen(self, notes: Iterable[Record]) -> bool:
        """Whether a file was rejected now that the report does not already list as rejected."""
        new, known = (
            {record.file for record in records if record.status == "rejected"}
            for records in (notes, read_report(self._root / layout.REPORT))
        )
        return bool(new - known)

    def earlier_notes(self, catalog: Catalog) -> Iterable[Record]:
        """The lines of the report that this run has not written anew."""
        rewritten = {note.file for note in catalog.notes() if note.kind in ("video", "file")}
        for record in read_report(self._root / layout.REPORT):
            stored = record.kind in ("sample", "video") and record.status in STORED
            if not stored and record.file not in rewritten:
                yield record
