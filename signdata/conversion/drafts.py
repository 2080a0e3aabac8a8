"""The samples that the data set is to have, in its order, before any is written."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat

import orjson

from signdata.conversion.catalog import Catalog, FoundFiles
from signdata.conversion.ledger import SampleEntry
from signdata.conversion.report import Kind, ReportLine
from signdata.conversion.staged import LabelFile
from signdata.conversion.unused_files import Refusal
from signdata.conversion.update import Earlier
from signdata.corpora.own_recordings import OwnRecordings
from signdata.corpora.reader import Origin, Reader, Rejected, Remark, Role, Row, TableReader
from signdata.schema import SPLITS, Clip
from signdata.startup import uncollected
from signdata.store.updating import Place


@dataclass(slots=True)
class Draft:
    """A sample in the making: from a table's `row`, a `label` file, or neither if it stays."""

    line: ReportLine
    origin: Origin
    row: Row | None = None
    label: LabelFile | None = None
    entry: SampleEntry | None = None
    """For the ledger, once its makings are known."""
    place: Place | None = None
    """Where it is stored, once it is."""
    track: Place | None = None
    clips: Sequence[Clip] = ()
    findings: Sequence[tuple[str, bool]] = ()
    """On its video, each with whether it makes the sample incomplete."""
    past_end: bool = False
    """Its span starts after its recording ends."""

    @property
    def id(self) -> str:
        return self.origin.id

    @property
    def stays(self) -> bool:
        return self.row is None and self.label is None


@uncollected()
def list_samples(
    reader: Reader,
    catalog: Catalog,
    found: FoundFiles,
    earlier: Earlier,
    staying_labels: Sequence[LabelFile],
) -> list[Draft]:
    drafts: dict[str, Draft] = {}
    stored = _staying(reader, catalog, earlier)
    if isinstance(reader, TableReader):
        if not earlier.fixed and (not stored or found.names(Role.TABLE)):
            for draft in _rows(reader, catalog, found):
                _add(drafts, draft, catalog, earlier)
        stored = _without_replaced_tables(stored, drafts, catalog)
        if isinstance(reader, OwnRecordings) and reader.links:
            _refuse_retimed(stored, drafts, earlier)
    elif not earlier.fixed:
        _add_labels(drafts, catalog, earlier, staying_labels)
    ordered = [*stored, *drafts.values()]
    if stored and drafts:
        ordered.sort(key=lambda draft: draft.origin.file)
    ordered.sort(key=lambda draft: SPLITS.index(draft.line.split))
    return ordered


def _add(drafts: dict[str, Draft], draft: Draft, catalog: Catalog, earlier: Earlier) -> None:
    """Of two with one id the first stays, unless it is a label that lacks the other's split, or
    the sample has come from the other's table so far."""
    kept = drafts.setdefault(draft.id, draft)
    if kept is draft:
        return
    row = earlier.rows.get(draft.id)
    source = None if row is None or draft.label else earlier.ledger.samples[row].file
    has_split = draft.label and kept.line.split == "unassigned" != draft.line.split
    if has_split or draft.origin.file == source != kept.origin.file:
        del drafts[draft.id]
        drafts[draft.id], kept, draft = draft, draft, kept
    lost, reasons = draft.line, (f"the id {kept.id} is also in {kept.line.place}, which was kept.",)
    catalog.note(
        ReportLine("rejected", "sample", lost.file, reasons, lost.id, lost.split, lost.line)
    )


def _add_labels(
    drafts: dict[str, Draft], catalog: Catalog, earlier: Earlier, staying: Sequence[LabelFile]
) -> None:
    def source_of(label: LabelFile) -> str:
        return source.name if (source := catalog.source_of(label.file)) else ""

    # A label that is given replaces one that is only remembered, and takes over its split.
    absent = {label.id: label for label in staying if not earlier.is_given(catalog, label.file)}
    labels = [label for label in staying if label.id not in absent]
    for label in catalog.labels:
        old = absent.pop(label.id, None)
        labels.append(
            label._replace(split=old.split) if old and label.split == "unassigned" else label
        )
    labels += absent.values()
    labels.sort(key=lambda each: (source_of(each), each.file not in earlier.orphans, each.position))
    for label in labels:
        line = ReportLine("kept", "sample", label.file, tuple(label.reasons), label.id, label.split)
        line.has, line.repairs = (
            ("keypoints",) * label.has_keypoints,
            tuple(sorted({*label.repairs})),
        )
        line.settle()
        _add(drafts, Draft(line, Origin(label.id, label.file, {}), label=label), catalog, earlier)


def _rows(reader: TableReader, catalog: Catalog, found: FoundFiles) -> Iterator[Draft]:
    filled: set[str] = set()
    unreadable: set[str] = set()
    remarks: dict[str, list[str]] = defaultdict(list)
    for row in reader.read_tables(found):
        filled.add(row.file)
        if isinstance(row, Remark):
            remarks[row.file].append(row.text)
        elif isinstance(row, Rejected):
            kind: Kind = "table" if row.line is None and row.id is None else "sample"
            place = (row.id, row.split, row.line)
            catalog.note(ReportLine("rejected", kind, row.file, (row.reason,), *place))
            if kind == "table":
                unreadable.add(row.file)
        else:
            sample = row.sample
            origin = Origin(
                sample.id, row.file, sample.metadata, sample.duration, sample.signer, sample.split
            )
            yield Draft(ReportLine.of(sample, row.file, row.line), origin, row)
    for name in sorted(remarks.keys() & catalog.annotations.keys()):  # They gave no rows.
        catalog.ignore("file", name, " ".join(remarks[name]))
    for name in found.names(Role.TABLE):
        if name not in unreadable:
            # A table that gave no row of its own may have added to another's.
            empty = name not in filled and (not filled or _is_one_line(found.read(name)))
            reasons = ["it has a header and no rows."] if empty else remarks.get(name, [])
            catalog.note(ReportLine("kept", "table", name, tuple(reasons)))


def _is_one_line(table: bytes) -> bool:
    return sum(bool(line.strip(b' \t,;|"')) for line in table.splitlines()) == 1


def _staying(reader: Reader, catalog: Catalog, earlier: Earlier) -> list[Draft]:
    """The stored samples that are not made again: all, or those of tables that were not given."""
    absent = {name for name, table in catalog.tables.items() if table.data is None}
    if (folder := earlier.folder) is None or not (earlier.fixed or absent):
        return []
    names = ("id", "split", "keypoint_kind", "own_duration", "signer")
    columns = [folder.index[name].to_pylist() for name in names]
    metadata: Iterator[str] = repeat("{}")
    if isinstance(reader, TableReader):
        metadata = (text for part in folder.samples.chunks("metadata") for text in part.to_pylist())
    drafts = []
    for entry, name, split, kind, duration, signer, text in zip(
        earlier.ledger.samples, *columns, metadata, strict=False
    ):
        if earlier.fixed or entry.file in absent:
            line = ReportLine(
                "kept", "sample", entry.file, tuple(entry.reasons), name, split, entry.line
            )
            line.has = ("keypoints",) if kind else ()
            line.lacks, line.repairs = tuple(entry.lacks), tuple(entry.repairs)
            line.settle()
            origin = Origin(name, entry.file, orjson.loads(text), duration, signer, split)
            drafts.append(Draft(line, origin, entry=entry))
    return drafts


def _without_replaced_tables(
    stored: list[Draft], given: Mapping[str, Draft], catalog: Catalog
) -> list[Draft]:
    """A table that was not given is replaced by one that has all its ids."""
    tables: dict[str, list[Draft]] = defaultdict(list)
    for draft in stored if given else ():
        tables[draft.origin.file].append(draft)
    for table, own in tables.items():
        if not (again := [given[draft.id] for draft in own if draft.id in given]):
            continue
        if len(again) < len(own):
            raise Refusal(
                f"{again[0].origin.file} has {len(again):,} of the {len(own):,} samples that came "
                f"from {table}, which was not given. It could replace that table or correct a part "
                "of it. To replace it, add --prune and give all the sources; to correct it, edit "
                "that table and give it."
            )
        del catalog.tables[table]
    return [draft for draft in stored if draft.id not in given]


def repeated_file(
    stored: Sequence[Draft],
    given: Iterable[Draft],
    earlier: Earlier,
    sentence: Callable[[Draft, str | None], object],
) -> tuple[str, str] | None:
    """A stored file most of whose samples are given again, and a given file that has them.

    `sentence` makes what two samples are compared by, from a draft and its text.
    """
    assert earlier.folder
    texts = earlier.folder.index["text"].to_pylist()
    new = {sentence(d, d.row.sample.text): d.origin.file for d in given if d.row}
    again: dict[str, list[str | None]] = defaultdict(list)
    for draft in stored:
        again[draft.origin.file].append(new.get(sentence(draft, texts[earlier.rows[draft.id]])))
    for old, own in again.items():
        if 2 * len(files := [file for file in own if file]) > len(own):
            return old, files[0]
    return None


def _refuse_retimed(stored: Sequence[Draft], given: Mapping[str, Draft], earlier: Earlier) -> None:
    """Subtitles' ids hold their times, so an edit that shifts them all shares no id."""
    if not (stored and given and earlier.folder):
        return

    def sentence(draft: Draft, text: str | None) -> object:
        return posixpath.basename(draft.origin.file), draft.origin.metadata.get("recording"), text

    if repeated := repeated_file(stored, given.values(), earlier, sentence):
        old, new = repeated
        raise Refusal(
            f"{new} has the texts of {old}, which was not given, at other times. To "
            "replace that file, add --prune and give all the sources. To keep both, give both, "
            "or give this one under another name."
        )
