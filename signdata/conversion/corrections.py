"""Annotations that were exported to ELAN, corrected there, and come back into their data set."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json, to_json
from xxhash import xxh3_64_hexdigest

from signdata.conversion.report import ReportLine
from signdata.conversion.unused_files import Refusal
from signdata.corpora.file_names import stem_of
from signdata.errors import SigndataError
from signdata.formats.elan import (
    Export,
    clock_of,
    read_export,
    showing_tiers,
    shown_fields,
    state_of,
)
from signdata.schema import Repair, Sample, Span, TierFile
from signdata.schema.tiers import TierRows, as_tiers
from signdata.sources import Member, Source
from signdata.store.folder import Folder
from signdata.store.sample_rows import read_sample_fields

CORRECTED = "corrected_in_elan"
"""The kind of a repair whose `original` holds the fields as they were."""

_FIELDS = ("text", "glosses", "tiers")
_BESIDE_AN_EXPORT = (".pfsx", ".bak", ".001", ".002", ".003", ".004", ".005", "/samples.csv")


@dataclass
class Corrections:
    samples: dict[str, Sample] = field(default_factory=dict)
    """As corrected, by id."""
    notes: list[ReportLine] = field(default_factory=list)


def read_corrections(sources: Sequence[Source], folder: Folder) -> Corrections | None:
    """None unless the sources are an export of this data set."""
    files, others, places = [], [], dict[str, str]()
    for source in sources:
        own = list(_exported_files(source))
        files += own
        places |= {name: f"{source.location}{name[len(source.name) :]}" for name, _ in own}
        others += [] if own else [source.name]
    known = [(name, export) for name, export in files if export.sample in folder.row_of]
    if not known:
        return None
    if others:
        raise Refusal(
            f"{known[0][0]} was exported from {folder.root}, and {others[0]} was not. "
            "Give the corrected files in an update of their own."
        )
    corrections, origins = Corrections(), dict[str, str]()
    for name, export in files:
        if export.sample not in folder.row_of:
            reason = f"{folder.root} has no sample {export.sample}."
            corrections.notes.append(ReportLine("rejected", "file", name, (reason,)))
        elif sample := _corrected(folder, export, name, places[name]):
            if corrections.samples.setdefault(sample.id, sample) != sample:
                raise Refusal(
                    f"{origins[sample.id]} and {name} correct {sample.id} differently. "
                    "Give only one of them."
                )
            origins[sample.id] = name
    return corrections


def _exported_files(source: Source) -> Iterator[tuple[str, Export]]:
    """It stops at the first file that no export holds, so that a corpus is not read for nothing."""
    started = False
    for member in source.members():
        name = member.name
        if name.lower().endswith(".eaf") and (export := _export_in(member, started)):
            started = True
            yield name, export
        elif not (started or name.endswith(_BESIDE_AN_EXPORT) or "/videos/" in name):
            return


def _export_in(member: Member, expected: bool) -> Export | None:
    try:
        export = read_export(member.read(), member.name)
    except SigndataError:
        if expected:
            raise
        return None
    if export is None and expected:
        raise Refusal(f"{member.name} lies among exported files, and is none. Move it away.")
    stem = stem_of(member.name)
    return export and export._replace(sample=export.sample or stem)


def _corrected(folder: Folder, export: Export, name: str, place: str) -> Sample | None:
    """None if the data set has all that the file says."""
    row = folder.row_of[export.sample]
    stored = Sample(**read_sample_fields(folder.samples, row, folder.manifest.skeleton))
    originals, rows = _originals(stored), export.tiers
    # A file that has come back before may have been edited further, or back to how it was.
    file = xxh3_64_hexdigest(os.fsencode(place))
    again = bool(originals) and originals[-1]["file"] == file
    if export.shifted:
        raise Refusal(
            f"{name} has another offset for its video than it was exported with. That would move "
            f"the span of {stored.id}: correct it in the sources, and set the offset back here."
        )
    if not export.edited and not again:
        return None
    new: dict[str, Any] = {"tiers": as_tiers(rows)}
    for original in originals[::-1] if again else ():
        new |= {
            key: original[key]
            for key in ("text", "glosses")
            if key in original and original["file"] == file
        }
    new |= shown_fields(
        rows, showing_tiers(stored.text, stored.glosses, _rows(stored)), export.captions
    )
    if not (changes := {key: value for key, value in new.items() if value != getattr(stored, key)}):
        return None
    states = [_state(stored), *(each["state"] for each in originals if again)]
    if export.state not in (None, *states):
        raise Refusal(
            f"{name} was exported from another version of {stored.id} than {folder.root} has now. "
            "Export the sample again, and repeat the correction there."
        )
    before = to_json(
        {"state": states[0], "file": file} | {key: getattr(stored, key) for key in changes}
    )
    repair = Repair(kind=CORRECTED, where=", ".join(changes), original=before.decode())
    return stored.model_copy(update=changes | {"repairs": [*stored.repairs, repair]})


def _rows(sample: Sample) -> TierRows:
    return TierFile.of(sample.tiers).cut(Span())


def _state(sample: Sample) -> str:
    return state_of(sample.text, sample.glosses, _rows(sample), sample.metadata)


def _originals(sample: Sample) -> list[dict[str, Any]]:
    return [from_json(repair.original) for repair in sample.repairs if repair.kind == CORRECTED]


def uncorrected(sample: Sample) -> dict[str, Any]:
    """The fields that were corrected, as its sources gave them."""
    fields = {k: v for each in _originals(sample)[::-1] for k, v in each.items() if k in _FIELDS}
    original = Sample(id=sample.id, **fields)
    return {key: getattr(original, key) for key in fields}


def with_corrections(sample: Sample, stored: Sample, prune: bool) -> Sample:
    """A sample that its sources have made anew, with what was corrected in its `stored` self."""
    originals, changes = _originals(stored), dict[str, Any]()
    if clock_of(sample.metadata) != clock_of(stored.metadata):
        if not prune:
            raise Refusal(
                f"{sample.id} was corrected in ELAN, and the sources now give it another video or "
                "start. Undo that, or add --prune to drop its corrections."
            )
        originals = []
    for key in _FIELDS:
        versions = [original[key] for original in originals if key in original]
        value = getattr(sample, key)
        if versions and from_json(to_json(value)) == versions[0]:
            changes[key] = getattr(stored, key)
        elif versions and value != getattr(stored, key) and not prune:
            raise Refusal(
                f"The {key} of {sample.id} was corrected in ELAN, and has now changed in the "
                "sources too. Make the two agree, or add --prune to take that of the sources."
            )
    # Where the sources have caught up or have won, the correction is over.
    repairs = [repair for repair in sample.repairs if repair.kind != CORRECTED]
    for original in originals:
        if fields := [key for key in original if key in changes]:
            kept = to_json({key: original[key] for key in ("state", "file", *fields)}).decode()
            repairs.append(Repair(kind=CORRECTED, where=", ".join(fields), original=kept))
    return sample.model_copy(update=changes | {"repairs": repairs})
