"""When a conversion into a finished data set stops, since it might lose something by mistake."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import orjson

from signdata.conversion.catalog import Catalog
from signdata.conversion.corrections import CORRECTED
from signdata.conversion.drafts import Draft, repeated_file
from signdata.conversion.moved_files import is_gone
from signdata.conversion.plan import Plan
from signdata.conversion.report import Changes
from signdata.conversion.unused_files import Refusal
from signdata.conversion.update import Earlier
from signdata.corpora.own_recordings import OwnRecordings
from signdata.errors import some_of
from signdata.sources import is_archive_name
from signdata.store import layout


def require_same_samples(earlier: Earlier, catalog: Catalog) -> bool:
    """Where samples are not made again, their files may be given but not changed.

    True if some were given.
    """
    assert earlier.folder
    then = {source.content for source in earlier.sources.values()}
    now = {name: catalog.sources[name].content for name in earlier.scope.given}
    if changed := sorted(name for name in now if now[name] and now[name] not in then):
        cure = "To bring it in line with them, add --update."
        if earlier.subset:
            cure = "It is a subset: update the whole data set, and filter that again."
        elif earlier.updating:
            absent = [
                name for name, old in earlier.sources.items() if old.content and name not in now
            ]
            cure = (
                f"This update makes every sample again, so it needs {some_of(absent)} too. Give "
                "all the labels, tables and keypoints, or add --prune to do without those."
            )
        raise Refusal(
            f"{some_of(changed)} has other labels, tables or keypoints than those that "
            f"{earlier.folder.root} was made from. {cure}"
        )
    for name in earlier.scope.read & earlier.sources.keys() & now.keys():
        catalog.sources[name].content = now[name] or earlier.sources[name].content
    return any(now.values())


def refuse_strangers(plan: Plan, known: bool) -> None:
    """Sources that add nothing are no mistake only if the data set has what they hold."""
    notes = [line for line in plan.catalog.notes if line.status != "kept"]
    new, old = (
        {line.file for line in lines if line.status == "rejected"}
        for lines in (notes, plan.earlier.notes)
    )
    if plan.earlier.scope.read and (new - old or not known):
        names = sorted(plan.earlier.scope.given)
        refusal = plan.unused.refusal(names, notes, "video that this data set could take")
        raise Refusal(f"{refusal}\nTo add samples as well, give --update.")


def refuse_loss(plan: Plan, drafts: Sequence[Draft], changes: Changes) -> None:
    earlier, catalog, folder = plan.earlier, plan.catalog, plan.earlier.folder
    assert folder
    unfilmed = changes.changed.get("video removed", [])
    if unfilmed and not earlier.updating:
        raise Refusal(
            f"That would leave {some_of(unfilmed)} without video. If it should, add --update."
        )
    if unfilmed and earlier.scope.reread:
        raise Refusal(f"That would leave {some_of(unfilmed)} without video. Give all the sources.")
    if earlier.prune:
        return

    def stop(finding: str, cure: str) -> Refusal:
        return Refusal(
            f"{finding}\nSo nothing was changed in {folder.root}. {cure}, or add --prune."
        )

    removed = {name: earlier.ledger.samples[earlier.rows[name]] for name in changes.removed}
    if corrected := [name for name, entry in removed.items() if CORRECTED in entry.repairs]:
        finding = f"The sources no longer have {some_of(corrected)}, which was corrected in ELAN."
        raise stop(finding, "Give it its old id again")
    by_file: dict[str, list[str]] = {}
    for name, entry in removed.items():
        by_file.setdefault(entry.file, []).append(name)
    suspects = (
        [n for n in catalog.notes if n.status == "rejected" and n.file in by_file]
        if by_file
        else []
    )
    known = {(line.file, *line.reasons) for line in earlier.notes} if suspects else set()
    for line in suspects:
        if line.id in removed or (line.id is None and (line.file, *line.reasons) not in known):
            lost = some_of(by_file[line.file])
            raise stop(f"{line.describe()}\nThe update would remove {lost}.", "Mend that")
    continued = {d.origin.file for d in drafts if d.id in earlier.rows} if by_file else set()
    for file in (by_file.keys() & catalog.tables.keys()) - continued:
        source = catalog.source_of(file)
        if source and (is_archive_name(source.name) or not earlier.ledger.knows_samples):
            finding = f"{file} has none of the ids that it had, such as {by_file[file][0]}."
            raise stop(finding, "If it is a further part, give it under another name")

    replaced = changes.changed.get("video replaced", [])
    own = {draft.id: draft for draft in drafts} if replaced or unfilmed else {}
    if mixed := [name for name in replaced if own[name].origin.file in earlier.orphans]:
        finding = f"{some_of(mixed)} came with an earlier part, and would get a video of this one."
        raise stop(finding, "Give this part under another name")
    if overwritten := _overwritten(plan, drafts, changes):
        raise stop(*overwritten)
    if isinstance(plan.job.reader, OwnRecordings):
        if stand_in := _stand_in(plan, [own[name] for name in replaced]):
            raise stop(stand_in, "Put the old one back")
        if doubled := _doubled(plan, drafts, changes):
            raise stop(*doubled)
    has_streams = any(folder.stream_names(kind) for kind in layout.STREAM_KINDS)
    for name in unfilmed if has_streams or not earlier.ledger.knows_samples else ():
        clips = folder.clips(earlier.rows[name]).values()
        still_there = all(clip.recording.name in catalog.recordings for clip in clips)
        if still_there and (findings := own[name].findings):
            raise stop(f"{name} would lose its video and features: {findings[0][0]}", "Mend that")


def _stand_in(plan: Plan, refilmed: Sequence[Draft]) -> str | None:
    """A video that was passed over before must not take the place of one that has gone."""
    earlier, folder = plan.earlier, plan.earlier.folder
    assert folder
    if not refilmed:
        return None
    known = {*earlier.recordings, *(line.file for line in earlier.notes if line.kind == "video")}
    for draft in refilmed:
        row = earlier.rows[draft.id]
        if earlier.ledger.samples[row].file != draft.origin.file:
            continue
        shown = {clip.recording.view: clip.recording for clip in folder.clips(row).values()}
        for new in (clip.recording for clip in draft.clips if clip.recording.name in known):
            old = shown.get(new.view)
            if not old or old.name == new.name or old.fingerprint in (new.fingerprint, None):
                continue
            metadata = orjson.loads(folder.samples.values(row, ["metadata"])["metadata"])
            same_cells = _video_cells(metadata) == _video_cells(draft.origin.metadata)
            has_frames = Path(plan.catalog.path_of(old.name)).is_dir()
            if same_cells and not has_frames and is_gone(plan.catalog, earlier.orphans, old.name):
                return f"{old.name} has gone, and {draft.id} would get {new.name}, another video."
    return None


def _video_cells(metadata: Mapping[str, object]) -> dict[str, object]:
    return {column: cell for column, cell in metadata.items() if column.lower()[:5] == "video"}


def _doubled(plan: Plan, drafts: Sequence[Draft], changes: Changes) -> tuple[str, str] | None:
    """A renamed file gives new ids to the same texts on the same clips. With the cure."""
    earlier = plan.earlier
    staying = [draft for draft in drafts if draft.stays]
    if not (staying and changes.added):
        return None

    def sentence(draft: Draft, text: str | None) -> object:
        return text, *((c.recording.fingerprint, c.start, c.end, c.crop) for c in draft.clips)

    added = (draft for draft in drafts if draft.clips and draft.id not in earlier.rows)
    if not (repeated := repeated_file(staying, added, earlier, sentence)):
        return None
    old, new = repeated
    gone = is_gone(plan.catalog, earlier.orphans, old)
    return (
        f"{new} repeats the texts and clips of {old}, which was not given. With "
        "--prune and all the sources, it replaces that file.",
        "Leave the new file out" if gone else "To keep both, give both",
    )


def _overwritten(plan: Plan, drafts: Sequence[Draft], changes: Changes) -> tuple[str, str] | None:
    """A file with another's ids for other texts or signers may be a further part. With the cure."""
    earlier, reader = plan.earlier, plan.job.reader
    retold = {*changes.changed.get("text", ()), *changes.changed.get("signer", ())}
    if not isinstance(reader, OwnRecordings) or not retold:
        return None
    refilmed = {
        *changes.changed.get("video replaced", ()),
        *changes.changed.get("video removed", ()),
    }
    taken: dict[str, list[Draft]] = defaultdict(list)
    for draft in (draft for draft in drafts if draft.id in earlier.rows):
        old = earlier.ledger.samples[earlier.rows[draft.id]].file
        if old != draft.origin.file and old not in earlier.moved:
            taken[old].append(draft)
    for old, own in taken.items():
        if 2 * len(others := [draft for draft in own if draft.id in retold]) <= len(own):
            continue
        doubtful, cure = any(draft.id in refilmed for draft in others), "give it ids of its own"
        if reader.links:  # Its ids come from a name and times, which a translation has too.
            gone = is_gone(plan.catalog, earlier.orphans, old)
            doubtful |= not (gone and others[0].clips)
            cure = "give it under another name" if gone else "give both"
        if doubtful:
            finding = f"{others[0].origin.file} would replace the samples of {old} by others."
            return finding, f"If it is a further part, {cure}"
    return None
