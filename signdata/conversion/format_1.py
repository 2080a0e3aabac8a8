"""Fingerprints for the recordings of a data set in format 1, which knew them by name.

Its features stay valid for a clip whose bytes can be taken for those that they were made from: a
copy's, or a linked file's that has the same size and is no newer than they are.
"""

from dataclasses import replace

from signdata.schema import Recording
from signdata.store import layout
from signdata.store.folder import Folder
from signdata.video import VideoError, probe
from signdata.video.fingerprints import fingerprint_of
from signdata.video.images import list_frames


class Adoption:
    def __init__(self, folder: Folder, written: int | None) -> None:
        """`written` is when its video and features were, if an earlier update has noted that."""
        self._folder, root = folder, folder.root
        files = [root / layout.VIDEO / layout.STREAM_MANIFEST, *root.glob("features/*/clips.json")]
        self.written = written or min(file.stat().st_mtime_ns for file in files)
        self._originals: dict[tuple[str, str], Recording] = {}
        self._adopted: dict[tuple[str, str], Recording] = {}
        self.by_date = 0
        """How many linked files were taken on trust."""

    def adopt(self, recording: Recording, file: str) -> Recording:
        """With the fingerprint of the bytes that are there now; as it was if they have gone."""
        first, place = recording.extents[0], (recording.name, recording.view)
        self._originals[place] = recording
        try:
            now = replace(recording, fingerprint=fingerprint_of(recording))
            if first.size is not None or self._is_untouched(recording, recording):
                self._adopted[place] = now
            # Format 1 miscounted some kinds of video, and what was made from those is stale.
            if recording.kind == "file":
                sizes = () if first.size else (first.path.stat().st_size,)
                now = replace(now, info=probe(first, file), linked_sizes=sizes)
        except (OSError, VideoError):
            return recording
        return now

    def recognise(self, found: Recording, shrunk: bool, same_source: bool) -> Recording | None:
        """Take a source's file for a stored one that has moved, or that was shrunk from it.

        Returns the shrunk copy, which then goes by the source's fingerprint.
        """
        place = (found.name, found.view)
        if (
            stored := self._originals.get(place)
        ) is None or found.info.frames != stored.info.frames:
            return None
        known = replace(stored, fingerprint=found.fingerprint)
        if shrunk and (same_source or (found.modified or self.written + 1) <= self.written):
            self._adopted[place] = known
            return known
        if found.modified and place not in self._adopted and self._is_untouched(found, stored):
            self._adopted[place] = known
        return None

    def _is_untouched(self, linked: Recording, stored: Recording) -> bool:
        first = linked.extents[0].path
        images = list_frames(first) if first.is_dir() else linked.extents
        statuses = [image.path.stat() for image in images]
        if stored.kind == "file":
            same = tuple(status.st_size for status in statuses) == stored.linked_sizes
        else:
            same = len(statuses) == stored.info.frames
        same &= max(status.st_mtime_ns for status in statuses) <= self.written
        self.by_date += same
        return same

    def aliases(self) -> dict[str, str]:
        """The fingerprint that a stored clip has now, by the one that format 1 gave it."""
        clips = (clip for own in (self._folder.video or {}).values() for clip in own)
        return {
            clip.fingerprint: replace(clip, recording=adopted).fingerprint
            for clip in (clips if self._adopted else ())
            if (adopted := self._adopted.get((clip.recording.name, clip.recording.view)))
        }
