"""Files that make no part of the data set, and what they tell about a source that gives nothing."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from signdata.conversion.report import ReportLine
from signdata.corpora.reader import Entry, Reader, Role
from signdata.corpora.registry import CORPORA, reader_for
from signdata.errors import SigndataError, some_of
from signdata.sources import Member, RefusedMember, is_archive_name

_MOST_SUFFIXES = 50
_EXAMPLES = 20
_ENOUGH_TO_TELL = 200


class Refusal(SigndataError):
    """These sources cannot give this data set, so nothing that was begun is worth keeping."""


@dataclass
class _Group:
    examples: list[str]
    files: int = 0


class UnusedFiles:
    """Counted by reason, or where there is none by extension, since there may be millions."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._groups: dict[tuple[Role | None, str], _Group] = {}
        self._files = 0
        self.unopened: list[ReportLine] = []
        """Broken links to archives, which may have held anything."""

    def add(self, member: Member, entry: Entry | None) -> None:
        if isinstance(member, RefusedMember) and is_archive_name(member.name):
            self.unopened.append(ReportLine("rejected", "file", member.name, (member.reason,)))
            return
        if entry:
            label: tuple[Role | None, str] = (entry.role, entry.key)
        else:
            label = (None, posixpath.splitext(member.name)[1].lower())
            if label not in self._groups and len(self._groups) >= _MOST_SUFFIXES:
                label = (None, "")
        group = self._groups.get(label) or self._groups.setdefault(label, _Group([]))
        group.files += 1
        self._files += 1
        if len(group.examples) < _EXAMPLES:
            group.examples.append(member.name)

    def lines(self) -> Iterator[ReportLine]:
        unrelated = f"not a file that {self._reader.info.name} reads"
        for (role, label), group in sorted(self._groups.items(), key=lambda item: not item[0][0]):
            reason = f"{label if role else unrelated}."
            yield ReportLine("ignored", "file", group.examples[0], (reason,), files=group.files)

    def refuse_other_corpus(self, source: str) -> None:
        """Stop early in a large archive whose first files all belong to something else."""
        if self._files != _ENOUGH_TO_TELL:
            return
        roles = {role for role, _ in self._groups}
        if Role.IGNORED not in roles and (Role.FOREIGN in roles or self._other_corpora([])):
            raise self.refusal([source], [])

    def refusal(
        self, sources: Sequence[str], notes: Iterable[ReportLine], wanted: str = "sample"
    ) -> Refusal:
        """Why nothing came of the sources. `notes` are the lines of the files that were read."""
        counts: Counter[str] = Counter()
        first: dict[str, ReportLine] = {}
        for line in (note for note in notes if note.reasons):
            counts[line.kind] += 1
            if line.kind not in first or first[line.kind].status != "rejected":
                first[line.kind] = line
        others = self._other_corpora(line.file for line in first.values())
        findings = [
            f"{posixpath.basename(example)} looks like {corpus}: run `signdata convert {corpus}`"
            for corpus, example in others.items()
        ]
        for kind in sorted(first, key=lambda kind: kind in ("keypoints", "video")):
            more = f" (and {counts[kind] - 1:,} more)" if counts[kind] > 1 else ""
            findings.append(f"{first[kind].describe()}{more}")
        if not others:
            findings += [line.describe() for line in islice(self.lines(), 5)]
        given = [name for name in sources if not name.startswith(tuple(f"{s}/" for s in sources))]
        lines = [
            f"No {self._reader.info.name} {wanted} was found in {some_of(given)}.",
            *(f"  - {finding}" for finding in findings or ["there is no file: it is empty."]),
        ]
        if wanted == "sample":
            lines.append(f"Expected {self._reader.expects}.")
        return Refusal("\n".join(lines))

    def _other_corpora(self, more_names: Iterable[str]) -> dict[str, str]:
        names = [*more_names, *(name for group in self._groups.values() for name in group.examples)]
        others = (corpus for corpus in CORPORA if corpus != self._reader.info.name)
        found = ((c, next(filter(reader_for(c).recognises, names), None)) for c in others)
        return {corpus: example for corpus, example in found if example}
