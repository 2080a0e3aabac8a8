"""Which samples a file of keypoints is named after."""

import unicodedata
from collections import defaultdict

from signdata.extraction.storing import id_in
from signdata.keypoints.placing import covers
from signdata.schema import Clip, Keypoints, split_named
from signdata.store import Corpus
from signdata.store.file_names import file_stems
from signdata.video import is_video_name


class Names:
    """What a file may be named after: a sample's id, or a recording of one view."""

    def __init__(self, corpus: Corpus, view: str) -> None:
        self.ids = dict(zip(file_stems(corpus.ids), corpus.ids, strict=True))  # as in an export
        self.ids |= {unicodedata.normalize("NFC", sample): sample for sample in corpus.ids}
        self.clips: dict[str, Clip | None] = {}
        self._folders: set[str] = set()
        self._other_views_folders: set[str] = set()
        for position, sample in enumerate(corpus.ids):
            clips = corpus.clips(position)
            self.clips[sample] = clips.get(view)
            for own, clip in clips.items():
                folders = self._folders if own == view else self._other_views_folders
                folders |= _folders_of(clip.recording.name)
        self._other_views_folders -= self._folders
        self._recordings = _by_recording(self.clips)
        self.known = self.ids.keys() | self._recordings.keys()

    def key(self, path: str) -> str:
        key = id_in(path, self.known)
        return key if key in self.known else id_in(_without_video_suffix(path), self.known)

    def samples(self, key: str) -> list[str]:
        """Those of the recording of that name, if there is one."""
        return self._recordings.get(key) or [self.ids[key]]

    def only_by_id(self, key: str, keypoints: Keypoints) -> bool:
        """Whether the name is an id, and not also that of a recording as long as the file."""
        clip = self.clips[self._recordings[key][0]] if key in self._recordings else None
        return key in self.ids and not (clip and covers(keypoints, clip.recording.info))

    def doubt(self, path: str, key: str) -> str | None:
        """Why a file with a fitting name may be of another camera's or signer's video."""
        clip, folders = self.clips[self.samples(key)[0]], _folders_of(path)
        if foreign := folders & self._other_views_folders:
            return (
                f"{path} lies in {min(foreign)}/, as the videos of another view do. Import it "
                "with that --view or, if it is of this one, from a folder of another name."
            )
        if clip and key not in self.ids:
            video = clip.recording.name
            if foreign := folders & self._folders - _folders_of(video):
                return (
                    f"{path} lies in {min(foreign)}/, as other videos than {video} do. If it is "
                    "of that video, import it from a folder of another name."
                )
        return None


def _folders_of(path: str) -> set[str]:
    """Without those named after a split, since samples move between splits."""
    return {part for part in path.split("/")[:-1] if part and not split_named(part)}


def _by_recording(clips: dict[str, Clip | None]) -> dict[str, list[str]]:
    """The samples of each recording, by its name with or without folders and suffix, if unique."""
    named: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for sample, clip in clips.items():
        if clip:
            path = unicodedata.normalize("NFC", clip.recording.name)
            names = [path.split("/", depth)[-1] for depth in range(path.count("/") + 1)]
            for key in {*names, *map(_without_video_suffix, names)}:
                named[key][clip.recording.name].append(sample)
    return {key: next(iter(found.values())) for key, found in named.items() if len(found) == 1}


def _without_video_suffix(path: str) -> str:
    """pose-format calls the file of `talk.mp4` either `talk.pose` or `talk.mp4.pose`."""
    return path.rpartition(".")[0] if is_video_name(path) else path
