"""The account of a conversion: a line of `report.jsonl` for each source record, and their sums."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, Self

import orjson

from signdata.atomic import replacing
from signdata.errors import SigndataError
from signdata.schema import SPLITS, CorpusInfo, Sample

Status = Literal["kept", "repaired", "incomplete", "rejected", "ignored"]
Kind = Literal["sample", "table", "keypoints", "video", "file"]

STORED: tuple[Status, ...] = ("kept", "repaired", "incomplete")
ABSENT = "none among the usable files of the sources."
_EXAMPLES = 5


@dataclass(slots=True)
class Record:
    status: Status
    kind: Kind
    file: str
    reasons: list[str] = field(default_factory=list)
    id: str | None = None
    split: str | None = None
    line: int | None = None
    view: str | None = None
    files: int | None = None
    """How many files the record stands for, where `file` is their folder or the first of them."""
    has: list[str] = field(default_factory=list)
    """Which of `keypoints` and `video` a sample has."""
    lacks: list[str] = field(default_factory=list)
    """What makes it incomplete."""
    repairs: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls, sample: Sample, file: str, line: int | None = None, remarks: Iterable[str] = ()
    ) -> Self:
        record = cls("kept", "sample", file, list(remarks), sample.id, sample.split, line)
        record.has = ["keypoints"] if sample.keypoints else []
        for repair in sample.repairs:
            record.note_repair(repair.kind, repair.where)
        return record

    def note_repair(self, kind: str, where: str) -> None:
        self.reasons.append(f"repaired: {kind} at {where}.")
        self.repairs = sorted({*self.repairs, kind})
        self._settle()

    def note_lack(self, what: str, reason: str) -> None:
        self.reasons.append(f"{what}: {reason}")
        self.lacks = sorted({*self.lacks, what})
        self._settle()

    def forget(self, stream: str) -> None:
        self.reasons = [reason for reason in self.reasons if not reason.startswith(f"{stream}: ")]
        self.has = [name for name in self.has if name != stream]
        self.lacks = [name for name in self.lacks if name != stream]
        self._settle()

    def _settle(self) -> None:
        self.status = "incomplete" if self.lacks else "repaired" if self.repairs else "kept"

    @property
    def place(self) -> str:
        if self.kind == "file" and self.files and self.files > 1:
            return f"{self.files:,} files, such as {self.file.rpartition('/')[2]}"
        return self.file if self.line is None else f"{self.file}, line {self.line}"

    def describe(self) -> str:
        reason = " ".join(self.reasons)
        return reason if reason.startswith(self.file) else f"{self.place}: {reason}"

    def to_json(self) -> bytes:
        values = zip(_FIELDS, _values_of(self), strict=True)
        return orjson.dumps({name: value for name, value in values if value not in _UNSET})

    @classmethod
    def from_json(cls, line: bytes) -> Self:
        document: dict[str, Any] = orjson.loads(line)
        return cls(**document)


_FIELDS = [item.name for item in fields(Record)]
_values_of = attrgetter(*_FIELDS)
_UNSET: tuple[object, ...] = (None, [])


def write_report(path: Path, records: Iterable[Record]) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        file.writelines(record.to_json() + b"\n" for record in records)


def read_report(path: Path) -> Iterator[Record]:
    """Nothing if there is none: a data set is whole without its report."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                yield Record.from_json(line)
            except (ValueError, TypeError):
                raise SigndataError(
                    f"{path}, line {number} is damaged. Restore the file, or delete it."
                ) from None


@dataclass
class Summary:
    """What a conversion did, or under `dry_run` would do."""

    corpus: CorpusInfo
    path: Path | None
    outcome: Literal["converted", "video added", "unchanged", "dry run"]
    size: int = 0
    """Bytes of the shards that were added."""
    counts: dict[str | None, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """By split (None if a rejected record has none): each status, `video` and `keypoints`."""
    rejected: Counter[str] = field(default_factory=Counter)
    """Rejected records by kind."""
    lacking: Counter[str] = field(default_factory=Counter)
    repairs: Counter[str] = field(default_factory=Counter)
    remarked: int = 0
    """Samples kept as they are, with a remark."""
    ignored_files: int = 0
    rejections: list[Record] = field(default_factory=list)
    """The first few."""
    ignored: list[Record] = field(default_factory=list)
    """The first few groups of files that were left out for a known reason."""

    def tally(self, records: Iterable[Record]) -> Self:
        deque(self.tallying(records), maxlen=0)
        return self

    def tallying(self, records: Iterable[Record]) -> Iterator[Record]:
        """Count the records on their way to the report."""
        for record in records:
            if record.kind == "sample":
                self.counts[record.split].update((record.status, *record.has))
                self.lacking.update(record.lacks)
                self.repairs.update(record.repairs)
                self.remarked += record.status == "kept" and bool(record.reasons)
            if record.status == "rejected":
                self.rejected[record.kind] += 1
                if len(self.rejections) < _EXAMPLES:
                    self.rejections.append(record)
            elif record.status == "ignored":
                self.ignored_files += record.files or 1
                if record.kind == "file" and len(self.ignored) < _EXAMPLES:
                    self.ignored.append(record)
            yield record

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
