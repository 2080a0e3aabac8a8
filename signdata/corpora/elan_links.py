"""What the media links of ELAN files tell: their views, which files are copies, and stale links."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from signdata.corpora.file_names import stem_of, without_extension
from signdata.corpora.matches import Cell, plain_path
from signdata.corpora.own_recordings import NOT_A_VIEW, split_by_folder
from signdata.corpora.reader import Found, OptionsNeededError, Role, address_of, path_of
from signdata.corpora.references import References
from signdata.schema import FRONT_VIEW
from signdata.schema.tiers import Media


def describe_views(
    links: Mapping[str, Media], main: str | None, others: Collection[str | None]
) -> tuple[dict[str, Any], float]:
    """The metadata that names all `links` but the `others`, and the main one's offset."""
    names = _view_names(list(links), main)
    views = {view: path for view, path in names.items() if path not in others}
    views = {(FRONT_VIEW if path == main else view): path for view, path in views.items()}
    origin = links[main or next(iter(views.values()))].origin if views else 0.0
    metadata: dict[str, Any] = {"video": main or ""} if links else {}
    metadata |= {f"video_{view}": path for view, path in views.items() if path != main}
    offsets = {view: round(links[path].origin - origin, 6) for view, path in views.items()}
    if any(offsets.values()):
        metadata["offsets"] = offsets
    return metadata, origin


def _view_names(paths: list[str], main: str | None) -> dict[str, str]:
    """By what tells the videos' names apart, such as `1a1` and `1c`; or else by their order."""
    words = [
        re.findall(r"[^\W_]+", without_extension(posixpath.basename(p)).lower()) for p in paths
    ]
    shared = len(posixpath.commonprefix(words))
    names = ["_".join(own[shared:]) for own in words]
    further = {name for name, path in zip(names, paths, strict=True) if path != main}
    if len(set(names)) < len(names) or further & {"", FRONT_VIEW, *NOT_A_VIEW}:
        names = [f"camera{number}" for number in range(1, len(paths) + 1)]
    return dict(zip(names, paths, strict=True))


def linked_videos(found: Found, files: Iterable[str]) -> dict[str, set[str | None]]:
    """For each ELAN file, the fingerprints of the videos that it means."""
    cells = (Cell(file, path) for file in files for path in _paths(found, file) or [stem_of(file)])
    linked: dict[str, set[str | None]] = defaultdict(set)
    for cell, _, fingerprint in _videos_of(found, list(cells)):
        linked[cell.table].add(fingerprint)
    return linked


def find_copies(found: Found, files: Collection[str]) -> dict[str, str]:
    """For each file that has the bytes and the videos of another, the one that is to be read."""
    digests = {file.key: file.content for file in found.files(Role.ATTACHMENT)}
    twins: dict[str | None, list[str]] = defaultdict(list)
    for file in files:
        twins[digests[file]].append(file)
    if len(twins) == len(files):
        return {}
    linked, stored = linked_videos(found, files), found.stored()

    def precedence(file: str) -> tuple[bool, bool, bool, int]:
        return not linked[file], file not in stored, not _split(file), len(file)

    def recording(file: str, first: str) -> frozenset[str | None]:
        """Without a video, a full address shows that it means the first file's."""
        if not linked[file] and any(map(address_of, found.outline(file).media)):
            file = first
        paths = _paths(found, file) or [stem_of(file)]
        places = (posixpath.normpath(posixpath.join(found.path(file), "..", p)) for p in paths)
        return frozenset(linked[file] or places)

    copies: dict[str, str] = {}
    for group in (sorted(own, key=precedence) for own in twins.values() if len(own) > 1):
        alike: dict[frozenset[str | None], list[str]] = defaultdict(list)
        for file in group:
            alike[recording(file, group[0])].append(file)
        for first, *rest in alike.values():
            if found.outline(first).labels:  # An unfilled template has nothing to leak.
                _refuse_leak([first, *rest])
            copies |= dict.fromkeys(rest, first)
    return copies


def _refuse_leak(copies: list[str]) -> None:
    if len(splits := {split: file for file in copies if (split := _split(file))}) > 1:
        (ours, one), (theirs, other), *_ = splits.items()
        raise OptionsNeededError(
            f"{one} and {other} are copies of one file, for one video. Its sentences could belong "
            f"to {ours} or to {theirs}, and in both they would leak. Remove one of the two files."
        )


def doubtful_links(found: Found, files: Collection[str], *, shared: bool) -> dict[str, str]:
    """A finding for each file that links one video, while an unused one has its own name.

    "Save as" keeps the links of the file before. So the conversion stops if another file links
    that video too, unless the user has said that files are `shared`.
    """
    strangers = [Cell(file, stem_of(file)) for file in files if _links_other_names(found, file)]
    if not (namesakes := list(_videos_of(found, strangers))):
        return {}
    linked, findings = linked_videos(found, files), {}
    users = Counter(video for own in linked.values() for video in own)
    for (file, *_), key, fingerprint in namesakes:
        if users[fingerprint] or not linked[file]:
            continue
        link = posixpath.basename(_paths(found, file)[0])
        finding = (
            f"{file} links {link}, but is named like {key}, which nothing uses. If that is its "
            "video, link it in ELAN. If the link is right,"
        )
        if all(users[video] == 1 for video in linked[file]):
            findings[file] = f"{finding} move {key} out of the sources."
        elif not shared:
            raise OptionsNeededError(
                f"{finding} and several files describe {link}, add --shared-files."
            )
    return findings


def _links_other_names(found: Found, file: str) -> bool:
    """A link to `talk_front.mp4` has the name of `talk.eaf`, and one to `talk2.mp4` does not."""
    name, paths = _spaced(stem_of(file)), _paths(found, file)
    return bool(paths) and not any(name in _spaced(posixpath.basename(path)) for path in paths)


def _spaced(name: str) -> str:
    """A name's words, each between spaces."""
    return re.sub(r"[\W_]+", " ", f" {plain_path(name).lower()} ")


def _videos_of(found: Found, cells: list[Cell]) -> Iterator[tuple[Cell, str, str | None]]:
    """Each cell that means a video, with that video's key and fingerprint."""
    if not cells:
        return
    references = References(found, Role.VIDEO, cells, lambda _: None, links=True, shared=True)
    for cell in cells:
        if key := references.get(cell):
            yield cell, key, found.recordings(key)[FRONT_VIEW].fingerprint


def _paths(found: Found, file: str) -> list[str]:
    return [path for link in found.outline(file).media if (path := path_of(link))]


def _split(file: str) -> str | None:
    return None if (split := split_by_folder(file)) == "unassigned" else split
