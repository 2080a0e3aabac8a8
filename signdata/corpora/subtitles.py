"""Videos with SRT or WebVTT files beside them: a sample for each cue, or for each sentence."""

import math
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from signdata.corpora.file_names import NearbyVideos, subtitle_readings, without_extension
from signdata.corpora.own_recordings import OwnRecordings, id_prefix, short_names, split_by_folder
from signdata.corpora.reader import (
    Entry,
    Found,
    OptionsNeededError,
    Origin,
    Rejected,
    Remark,
    Role,
    Row,
)
from signdata.errors import SigndataError, UsageError
from signdata.formats.subtitles import Cue, join_sentences, read_subtitles
from signdata.schema import Sample

_ENDINGS = (".srt", ".vtt")


class Subtitled(OwnRecordings):
    name = "subtitles"
    expects = ".srt or .vtt files, each named like its video"
    links = True

    def __init__(
        self,
        *,
        language: str | None = None,
        sign_language: str | None = None,
        title: str = "",
        fps: float | None = None,
        shared_files: bool = False,
        shift: float = 0.0,
        pad: float = 0.0,
        join: bool = False,
    ) -> None:
        """Each span is moved later by `shift` seconds, and grows by `pad` on both sides."""
        super().__init__(language, sign_language, title, fps, shared_files)
        if not math.isfinite(shift) or not 0 <= pad < math.inf:
            raise UsageError("--shift takes a number of seconds, and --pad one of 0 or more.")
        self._shift, self._pad, self._join = shift, pad, join

    def classify(self, name: str) -> Entry | None:
        return Entry(Role.TABLE, name) if self.recognises(name) else super().classify(name)

    def recognises(self, name: str) -> bool:
        return name.lower().endswith(_ENDINGS)

    def read_tables(self, found: Found) -> Iterator[Row | Rejected | Remark]:
        videos = {posixpath.basename(without_extension(key)) for key in found.names(Role.VIDEO)}
        names, stored = found.names(Role.TABLE), found.stored()
        parts = _videos_and_languages(names, stored, videos)
        rivals = [*names, *_of_other_videos(names, parts, found)]
        known = {name: stored[name][0] for name in rivals if name in stored}
        files = short_names(rivals, {name: id_prefix(each.id) for name, each in known.items()})
        recordings = short_names(
            [f"{parts[name][0]}.mp4" for name in rivals],
            {f"{parts[name][0]}.mp4": each.metadata["recording"] for name, each in known.items()},
        )
        read: dict[str, tuple[str, int]] = {}
        for name in names:
            short, (video, language) = files[name], parts[name]
            shared = {"video": posixpath.basename(video), "recording": recordings[f"{video}.mp4"]}
            try:
                cues, unreadable, repeats, shortened = read_subtitles(found.read(name), name)
            except SigndataError as error:
                yield Rejected(name, str(error))
                continue
            content = hash(tuple((cue.start, cue.end, cue.text) for cue in cues))
            first, same = read.setdefault(short, (name, content)) if cues else (name, content)
            if same != content:
                raise OptionsNeededError(
                    f"{first} and {name} have different cues for one video, and their samples "
                    "would be mixed. Move one of them out of the sources or, if they are in two "
                    "languages, add each language to its name, as in talk.de.srt."
                )
            if first != name:
                yield Remark(name, f"it has the same cues as {first}, which gave the samples.")
                continue
            faults = [
                (line, f"{text[:60]!r} is not a start and an end.") for line, text in unreadable
            ]
            faults += [(cue.line, fault) for cue in cues if (fault := _fault(cue))]
            usable = [cue for cue in cues if not _fault(cue)]
            usable = list(join_sentences(usable)) if self._join else usable
            rows = list(self._rows(name, short, usable, language, shared))
            yield from (Rejected(name, reason, line) for line, reason in faults)
            yield from rows
            total = len(cues) + len(unreadable) + repeats
            kept = [row for row in rows if isinstance(row, Row)]
            counts = {
                "were joined to the one before": sum(cue.parts - 1 for cue in usable),
                "only repeat the one before": repeats,
                "are rejected": len(faults) + len(rows) - len(kept),
            }
            rest = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
            if shortened:
                rest += f". Its captions roll, so {shortened:,} lost the lines that they repeat"
            if rest:
                yield Remark(name, f"of {total:,} cues, {len(kept):,} begin a sample{rest}.")

    def _rows(
        self, name: str, short: str, cues: list[Cue], language: str | None, shared: dict[str, str]
    ) -> Iterator[Row | Rejected]:
        cues, starts = sorted(cues, key=lambda cue: cue.start), Counter[float]()
        reach = 0.0
        for cue, following in zip(cues, [*cues[1:], None], strict=False):
            start = max(round(cue.start + self._shift - self._pad, 6), 0.0)
            end = round(cue.end + self._shift + self._pad, 6)
            if cue.end == cue.start or end <= start:
                when = "it starts" if cue.end == cue.start else "the video starts, once shifted"
                yield Rejected(name, f"{cue.text[:40]!r} ends when or before {when}.", cue.line)
                continue
            starts[cue.start] += 1
            twin = f"_{starts[cue.start]}" * (starts[cue.start] > 1)
            overlaps = cue.start < reach or (following and following.start < cue.end)
            reach = max(reach, cue.end)
            sample = Sample(
                id=f"{short}_{round(cue.start * 1000):08}{twin}",
                split=split_by_folder(name),
                text=cue.text,
                language=language or self.info.language,
                duration=round(end - start, 6),
                metadata={"start": start, "end": end, **shared},
            )
            yield Row(
                sample, name, cue.line, remarks=("its cue overlaps another.",) * bool(overlaps)
            )


def _of_other_videos(
    given: Sequence[str], parts: Mapping[str, tuple[str, str | None]], found: Found
) -> list[str]:
    """The stored files that were not given, but for those that a given one may be an edit of."""
    videos = NearbyVideos((each.name, each.content) for each in found.files(Role.VIDEO))
    shown = {name: videos.of(f"{video}.srt") for name, (video, _) in parts.items()}
    stems = {name: posixpath.basename(name)[:-4] for name in parts}
    edits = {(stems[name], shown[name]) for name in given}
    return [
        name
        for name in sorted(parts.keys() - {*given})
        if shown[name] and edits.isdisjoint([(stems[name], None), (stems[name], shown[name])])
    ]


def _fault(cue: Cue) -> str | None:
    if cue.end < cue.start:
        return f"{cue.text[:40]!r} ends at {cue.end:g} s, before it starts at {cue.start:g} s."
    return None if cue.text else "the cue has no text."


def _videos_and_languages(
    given: Sequence[str], stored: Mapping[str, Sequence[Origin]], videos: set[str]
) -> dict[str, tuple[str, str | None]]:
    """Alone, `talk.final.srt` means `talk`. Beside `news.srt`, `news.feb.srt` means another video.

    A stored file keeps the reading that it had.
    """
    strict, loose = (
        {name: _reading(name, videos, any_word) for name in (*given, *stored)}
        for any_word in (False, True)
    )
    claims = defaultdict(set)
    for name, (video, _) in loose.items():
        claims[posixpath.basename(video)].add(posixpath.basename(strict[name][0]))

    def drops_any_word(name: str) -> bool:
        video = posixpath.basename(loose[name][0])
        had = stored[name][0].metadata.get("video") if name in stored else None
        return video == had or len(claims[video]) == 1

    return {name: (loose if drops_any_word(name) else strict)[name] for name in strict}


def _reading(name: str, videos: set[str], any_word: bool) -> tuple[str, str | None]:
    readings = subtitle_readings(name, any_word)
    filmed = (each for each in readings if posixpath.basename(each[0]) in videos)
    tagged = (each for each in readings if each[1])
    return next(filmed, None) or next(tagged, readings[0])
