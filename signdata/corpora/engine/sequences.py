"""Keypoints that come in files of their own: finding a sample's, and accounting for them."""

from collections import Counter
from collections.abc import Sequence

from signdata.corpora.engine.catalog import Catalog
from signdata.corpora.engine.copies import one_sequence
from signdata.corpora.engine.job import Piece
from signdata.corpora.engine.spool import UNREADABLE_FRAME
from signdata.corpora.reader import Role
from signdata.corpora.report import Kind, Record, Status
from signdata.schema import Keypoints, Repair, Sample


def claim_sequence(catalog: Catalog, key: str | None) -> list[Piece]:
    """One file's keypoints, or the runs of frames of one copy."""
    return one_sequence(catalog.claim(Role.KEYPOINTS, key) if key else [])


def note_keypoints(record: Record, pieces: Sequence[Piece], prefix: str = "") -> None:
    for repair in pieces[0].facts.get("repairs", ()):
        record.note_repair(repair["kind"], prefix + repair["where"])
    if pieces[0].role is not Role.POSE_FRAME:
        return
    odd = sum((Counter(piece.facts["odd"]) for piece in pieces), Counter[str]())
    frames = max(piece.facts["frames"] for piece in pieces)
    if (absent := frames - sum(piece.facts["files"] for piece in pieces)) > 0:
        record.note_lack("keypoints", f"{absent} of {frames} frames have no file.")
        record.note_repair("absent_frames", "keypoints")
    for oddity, times in sorted(odd.items()):
        finding = f"{times} of {frames} frames have {oddity}."
        if oddity == UNREADABLE_FRAME:
            record.note_lack("keypoints", finding)
        else:
            record.reasons.append(f"keypoints: {finding}")


def with_keypoints(sample: Sample, keypoints: Keypoints, repairs: list[Repair]) -> Sample:
    return sample.model_copy(update={"keypoints": keypoints, "repairs": sample.repairs + repairs})


def account_for_keypoint_files(catalog: Catalog) -> None:
    for role in (Role.KEYPOINTS, Role.ATTACHMENT):
        for pieces, used in catalog.shelf(role):
            taken = one_sequence(pieces)
            first, taken_files = taken[0], {piece.file for piece in taken}
            kind: Kind = "keypoints" if role is Role.KEYPOINTS else "file"
            files = sum(piece.facts.get("files", 0) for piece in taken) or None
            reasons = [] if used else ["it belongs to no sample in these sources."]
            status: Status = "kept" if used else "rejected"
            catalog.note(Record(status, kind, first.file, reasons, first.key, files=files))
            others: Counter[str] = Counter()
            for piece in pieces:
                if piece.file not in taken_files:
                    others[piece.file] += piece.facts.get("files", 0)
            for file, count in others.items():
                reasons = [f"{first.file} has the same id, and was taken instead."]
                catalog.note(Record("ignored", kind, file, reasons, first.key, files=count or None))
