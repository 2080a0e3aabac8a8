"""The account of a conversion: a line of `report.jsonl` for each source record, and their sums."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, Self

from signdata.schema import SPLITS, CorpusInfo, Sample

Status = Literal["kept", "repaired", "incomplete", "rejected", "ignored"]
Kind = Literal["sample", "table", "keypoints", "video", "file"]

STORED: tuple[Status, ...] = ("kept", "repaired", "incomplete")
ABSENT = "none among the usable files of the sources."
_EXAMPLES = 5


@dataclass(slots=True)
class ReportLine:
    status: Status
    kind: Kind
    file: str
    reasons: tuple[str, ...] = ()
    id: str | None = None
    split: str | None = None
    line: int | None = None
    view: str | None = None
    files: int | None = None
    """How many files it stands for, where `file` is their folder or the first of them."""
    has: tuple[str, ...] = ()
    """Which of `keypoints` and `video` a sample has."""
    lacks: tuple[str, ...] = ()
    """What makes it incomplete."""
    repairs: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, sample: Sample, file: str, line: int | None = None, remarks: Iterable[str] = ()
    ) -> Self:
        made = cls("kept", "sample", file, tuple(remarks), sample.id, sample.split, line)
        if sample.keypoints:
            made.has = ("keypoints",)
        for repair in sample.repairs:
            made.note_repair(repair.kind, repair.where)
        return made

    def note(self, about: str, finding: str, lacking: bool = False) -> None:
        self.reasons = (*self.reasons, f"{about}: {finding}")
        if lacking:
            self.lacks = tuple(sorted({*self.lacks, about}))
            self.settle()

    def note_repair(self, kind: str, where: str) -> None:
        self.note("repaired", f"{kind} at {where}.")
        self.repairs = tuple(sorted({*self.repairs, kind}))
        self.settle()

    def settle(self) -> None:
        self.status = "incomplete" if self.lacks else "repaired" if self.repairs else "kept"

    @property
    def place(self) -> str:
        if self.kind == "file" and self.files and self.files > 1:
            return f"{self.files:,} files, such as {self.file.rpartition('/')[2]}"
        return self.file if self.line is None else f"{self.file}, line {self.line}"

    def describe(self) -> str:
        reason = " ".join(self.reasons)
        return reason if reason.startswith(self.file) else f"{self.place}: {reason}"

    def fields(self) -> dict[str, Any]:
        """Those that are set."""
        return {
            name: value
            for name, value in zip(_FIELDS, _values_of(self), strict=True)
            if value or name == "file"
        }


_FIELDS = [item.name for item in fields(ReportLine)]
_values_of = attrgetter(*_FIELDS)


@dataclass
class Changes:
    """How an update changed a data set. Each list holds sample ids."""

    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    changed: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """By what changed: a field such as `text`, or `video added`, `replaced`, `moved`, `removed`."""
    reordered: bool = False
    stale: dict[str, int] = field(default_factory=dict)
    """By stream, how many rows wait to be extracted again."""
    remarks: list[str] = field(default_factory=list)
    """What stayed as it was, although one might have expected otherwise."""

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed or self.reordered)


@dataclass
class Conversion:
    """What `convert` did, or under `dry_run` would do."""

    corpus: CorpusInfo
    path: Path | None
    outcome: Literal["converted", "updated", "video added", "unchanged", "dry run"]
    size: int = 0
    """Bytes of the shards that were added."""
    changes: Changes | None = None
    """None for a new data set."""
    counts: dict[str | None, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By split (None if a rejected record has none): each status, `video` and `keypoints`."""
    rejected: Counter[str] = field(default_factory=Counter)
    """Rejected records by kind."""
    lacking: Counter[str] = field(default_factory=Counter)
    repairs: Counter[str] = field(default_factory=Counter)
    remarked: int = 0
    """Samples kept as they are, with a remark."""
    ignored_files: int = 0
    rejections: list[ReportLine] = field(default_factory=list)
    """The first few."""
    incomplete: dict[str, ReportLine] = field(default_factory=dict)
    """The first sample to lack each thing."""
    ignored: list[ReportLine] = field(default_factory=list)
    """The first few groups of files that were left out for a known reason."""
    remarks: list[ReportLine] = field(default_factory=list)
    """The first few tables and annotation files that were kept with a remark."""

    def tally(self, lines: Iterable[ReportLine]) -> Self:
        deque(self.tallying(lines), maxlen=0)
        return self

    def tallying(self, lines: Iterable[ReportLine]) -> Iterator[ReportLine]:
        """Count the lines on their way to the report."""
        for line in lines:
            if line.kind == "sample":
                counts = self.counts[line.split]
                for what in (line.status, *line.has):
                    counts[what] += 1
                if line.reasons:
                    self._count_findings(line)
            if line.status == "rejected":
                self.rejected[line.kind] += 1
                _collect(self.rejections, line)
            elif line.status == "ignored":
                self.ignored_files += line.files or 1
                if line.kind == "file":
                    _collect(self.ignored, line)
            elif line.reasons and line.kind in ("table", "file"):
                _collect(self.remarks, line)
            yield line

    def _count_findings(self, line: ReportLine) -> None:
        self.lacking.update(line.lacks)
        self.repairs.update(line.repairs)
        self.remarked += line.status == "kept"
        for what in line.lacks:
            self.incomplete.setdefault(what, line)

    @property
    def splits(self) -> dict[str, int]:
        """Samples stored in each split that has any."""
        counts = {split: self.counts.get(split, Counter()) for split in SPLITS}
        sizes = {split: sum(count[s] for s in STORED) for split, count in counts.items()}
        return {split: size for split, size in sizes.items() if size}

    @property
    def samples(self) -> int:
        return sum(self.splits.values())

    def total(self, what: str) -> int:
        """Samples of one status, or with `video` or `keypoints`, over all splits."""
        return sum(count[what] for count in self.counts.values())


def _collect(examples: list[ReportLine], line: ReportLine) -> None:
    if len(examples) < _EXAMPLES:
        examples.append(line)
