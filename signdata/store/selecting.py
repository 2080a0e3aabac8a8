"""Applying a `Selection`, by reading only the index columns that it names."""

import logging
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import replace
from difflib import get_close_matches
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from signdata.errors import SigndataError, UsageError, counted, some_of
from signdata.schema import SPLITS, Gloss, split_named
from signdata.selection import Names, Selection
from signdata.store.folder import Folder
from signdata.store.id_files import read_ids, read_split_file
from signdata.store.shard_set import Rows
from signdata.store.tracks import Track, track_names, usual_name
from signdata.text import signer_key

log = logging.getLogger(__name__)

Mask = NDArray[np.bool_]


def _mask(truths: pa.Array) -> Mask:
    """Unknown counts as false."""
    known = pc.and_kleene(truths, truths.is_valid()).cast(pa.uint8())
    return np.from_dlpack(known).view(np.bool_)


def _listed(names: Names) -> list[str]:
    many = names if isinstance(names, Collection) and not isinstance(names, str) else [names]
    return [unicodedata.normalize("NFC", str(name)) for name in many]


def _positions(folder: Folder, ids: list[str], source: object) -> pa.Array:
    """For each sample, where its id stands in `ids`."""
    listed = pa.array(ids, pa.string())
    found = pc.index_in(folder.index["id"], value_set=listed)
    present = len(found) - found.null_count
    if present < len(set(ids)):
        absent = pc.unique(listed.filter(pc.invert(pc.is_in(listed, folder.index["id"]))))
        finding = f"{len(absent):,} ids in {source} are not in {folder.root}"
        finding += f": {some_of(absent.to_pylist())}."
        if not present:
            raise SigndataError(f"All {finding} Its ids look like {folder.index['id'][0]}.")
        log.warning(finding)
    return found


def with_paths(folder: Folder, selection: Selection) -> Selection:
    """Files may be named by strings. A lone string of `ids` is a file unless it is an id."""
    ids, split_file = selection.ids, selection.split_file
    if isinstance(ids, str) and ids not in folder.row_of and Path(ids).expanduser().is_file():
        ids = Path(ids)
    return replace(selection, ids=ids, split_file=None if split_file is None else Path(split_file))


def saved_splits(folder: Folder, path: Path) -> pa.Array:
    """Each sample's split according to a split file; those it does not list are unassigned."""
    saved = read_split_file(path, folder.row_of)
    positions = _positions(folder, list(saved), path)
    return pa.array(list(saved.values()), pa.string()).take(positions).fill_null("unassigned")


class _Filter:
    def __init__(self, folder: Folder, rows: Rows) -> None:
        self.folder = folder
        self.failed = np.ones(len(folder.index), np.bool_)
        self.failed[rows] = False
        self.undecided: dict[str, Mask] = {}

    def column(self, name: str) -> pa.Array:
        """A column that only some corpora fill."""
        manifest = self.folder.manifest
        column = self.folder.index[{"text": "translations"}.get(name, name)]
        if name not in manifest.recorded and column.null_count == len(column):
            raise UsageError(
                f"{self.folder.root} ({manifest.corpus.name}) records '{name}' for no sample, "
                "so it cannot be selected by that. Leave that option out."
            )
        return column

    def keep(self, name: str, truths: pa.Array) -> None:
        passed = _mask(truths)
        if truths.null_count:
            unknown = _mask(truths.is_null())
            self.undecided[name] = unknown | self.undecided.get(name, False)
            self.failed |= ~passed & ~unknown
        else:
            self.failed |= ~passed

    def keep_among(self, name: str, column: pa.Array, wanted: list[str]) -> None:
        present = pc.unique(column).drop_null().to_pylist()
        if absent := [value for value in wanted if value not in present]:
            raise UsageError(
                f"{self.folder.root} has no {name} {some_of(absent)}. "
                f"It has: {some_of(sorted(present), 12)}."
            )
        among = pc.is_in(column, value_set=pa.array(wanted, pa.string()))
        self.keep(name, pc.if_else(column.is_valid(), among, None) if column.null_count else among)

    def survivors(self) -> Mask:
        kept = ~self.failed
        for unknown in self.undecided.values():
            kept &= ~unknown
        return kept

    def keep_first_of_each_text(self) -> None:
        self.keep("text", pc.greater(self.column("text"), 0))
        rows = np.flatnonzero(self.survivors())
        order = pc.sort_indices(self.folder.index["id"].take(rows))
        by_id = rows[np.from_dlpack(order).astype(np.int64)]
        groups = np.from_dlpack(self.folder.index["text_group"].take(by_id))
        _, firsts = np.unique(groups, return_index=True)
        self.failed[np.delete(by_id, firsts)] = True


def _spellings(signers: pa.Array, wanted: list[str]) -> list[str]:
    """Every way in which the data set writes these signers, and those that it lacks."""
    present = pc.unique(signers).drop_null().to_pylist()
    found = ([n for n in present if signer_key(n) == signer_key(name)] or [name] for name in wanted)
    return [name for names in found for name in names]


def _with_gloss(folder: Folder, wanted: list[str]) -> pa.Array:
    """A productive sign, such as `&car1#left`, counts for its parent too."""
    glosses = folder.index["glosses"]
    labels = pc.unique(glosses.flatten()).to_pylist()
    names = {label: {*_listed([label, Gloss.parse(label).parent])} for label in labels}
    for name in wanted:
        if not any(name in own for own in names.values()):
            near = get_close_matches(name.upper(), {label.upper() for label in labels})
            like = [label for label in labels if label.upper() in near]
            raise UsageError(f"{folder.root} has no gloss {name}. The nearest: {some_of(like)}.")
    taken = pa.array([label for label, own in names.items() if own.intersection(wanted)])
    rows = pc.list_parent_indices(glosses).filter(pc.is_in(glosses.flatten(), taken))
    return pc.is_in(pa.array(np.arange(len(glosses))), rows)


def _apply_criteria(kept: _Filter, selection: Selection) -> None:
    folder = kept.folder
    for flag in ("synthetic", "complete_dates", "studio", "has_video", "aligned"):
        if (wanted := getattr(selection, flag)) is not None:
            if not isinstance(wanted, bool | np.bool_):
                raise UsageError(f"{flag} is {wanted!r}; give True, False or None.")
            kept.keep(flag, kept.column(flag) if wanted else pc.invert(kept.column(flag)))
    if selection.category is not None:
        kept.keep_among("category", kept.column("category"), _listed(selection.category))
    if selection.signer is not None:
        column = kept.column("signer")
        kept.keep_among("signer", column, _spellings(column, _listed(selection.signer)))
    if selection.gloss is not None:
        kept.keep("gloss", _with_gloss(folder, _listed(selection.gloss)))
    if selection.keypoints is not None:
        if selection.keypoints not in ("2d", "3d"):
            raise UsageError(f"keypoints is {selection.keypoints!r}; give '2d' or '3d'.")
        names = [usual] if (usual := usual_name(folder)) else track_names(folder)
        every = np.arange(len(folder.index))
        kinds = (Track(folder, each, every).column("kind").fill_null("") for each in names)
        matches = (pc.starts_with(each, str(selection.keypoints)) for each in kinds)
        kept.keep("keypoints", reduce(pc.or_, matches))
    if selection.min_duration is not None:
        kept.keep("duration", pc.greater_equal(kept.column("duration"), selection.min_duration))
    if selection.max_duration is not None:
        kept.keep("duration", pc.less_equal(kept.column("duration"), selection.max_duration))
    if (ids := selection.ids) is not None:
        if isinstance(ids, Path):
            positions = _positions(folder, read_ids(ids, folder.row_of), ids)
        else:
            positions = _positions(folder, _listed(ids), "the list")
        kept.keep("ids", positions.is_valid())
    if selection.one_to_one:
        kept.keep("text", pc.equal(kept.column("text"), 1))


def select_rows(
    folder: Folder,
    selection: Selection,
    within: Rows,
    splits: pa.Array | None,
    warn: Callable[[str], None] = log.warning,
) -> tuple[Rows, dict[str, int]]:
    """The rows taken, and for each column how many were left out only because it is unknown.

    `warn` is told whatever makes their count doubtful.
    """
    kept = _Filter(folder, within)
    _apply_criteria(kept, selection)
    # Before the split, so that selecting each split in turn equals selecting them together.
    if selection.one_per_text:
        kept.keep_first_of_each_text()
    if selection.split is not None:
        wanted: list[str] = [split_named(name) or name for name in _listed(selection.split)]
        if unheard_of := [name for name in wanted if name not in SPLITS]:
            raise UsageError(f"{some_of(unheard_of)} is no split. Splits are {some_of(SPLITS)}.")
        kept.keep_among("split", folder.index["split"] if splits is None else splits, wanted)

    counts = {name: int((rows & ~kept.failed).sum()) for name, rows in kept.undecided.items()}
    unknown = {name: count for name, count in counts.items() if count}
    for name, count in unknown.items():
        warn(f"Left out {counted(count, 'sample')} whose '{name.replace('_', ' ')}' is unknown.")
    if selection.one_to_one and folder.manifest.partial:
        warn(
            f"Translations were counted among {folder.manifest.converted_samples:,} of the "
            f"corpus's {folder.manifest.corpus.published_total:,} samples, so the counts are "
            "lower bounds: some of these texts may have another translation."
        )
    return np.flatnonzero(kept.survivors()), unknown
