"""Translations as a subtitle file or an ELAN file."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from signdata import atomic
from signdata.errors import UsageError
from signdata.formats.elan_writing import MediaLink, plain_document
from signdata.formats.subtitles import check_new_subtitles, write_subtitles
from signdata.schema import Annotation, Span
from signdata.translation.decoding import SentenceTranslation, SpanTranslation, Translation
from signdata.translation.input_files import is_pose_file, video_beside

_PAUSE = 1.0  # seconds between sentences that have no place in a video


def check_new_file(path: Path) -> None:
    check_new_subtitles(path, also=[".eaf"])


def write_translations(
    translations: Sequence[Translation],
    path: str | os.PathLike[str],
    video: str | os.PathLike[str] | None = None,
) -> None:
    """Write translations that have times to a new SRT, WebVTT or ELAN file.

    An ELAN file gets a tier of the sentences, and the tiers that the run wrote. Where only glosses
    were recognised, the sentences are blank. The tiers of typed sentences are laid one after the
    other, a second apart.

    Args:
        translations: Those of `Translator.translate_spans`, or the tiers of sentences.
        path: Its ending, `.srt`, `.vtt` or `.eaf`, chooses the format.
        video: The file that an ELAN file links to. A `.pose` file stands for the video beside it.
    """
    check_new_file(path := Path(path))
    timed = [each for each in translations if isinstance(each, SpanTranslation)]
    if path.suffix.lower() != ".eaf" and len(timed) == len(translations):
        write_subtitles(sorted(timed, key=lambda each: (each.start, each.end)), path)
        return
    if path.suffix.lower() != ".eaf" or any(
        each.tiers is None for each in translations if not timed
    ):
        raise UsageError(
            f"These translations have no times for {path}. Subtitles are for the spans of a video, "
            "and an ELAN file is for those or for the output of text2tiers."
        )
    if video and is_pose_file(Path(video)):
        video = video_beside(Path(video))
    links = [MediaLink.to(Path(video).absolute(), path.absolute().parent)] if video else []
    atomic.write_text(path, plain_document(_on_one_clock(translations), links))


def _sentences(translations: Sequence[Translation]) -> list[str]:
    """Never lines of glosses, which a conversion would take for the text."""
    # One sentence may read like its glosses by chance, as a single word often does.
    in_words = any(each.text != " ".join(each.glosses or ()) for each in translations)
    return [
        each.source if isinstance(each, SentenceTranslation) else each.text if in_words else ""
        for each in translations
    ]


def _on_one_clock(translations: Sequence[Translation]) -> dict[str, list[Annotation]]:
    sentences: list[Annotation] = []
    tiers: dict[str, list[Annotation]] = defaultdict(list)
    for each, label in zip(translations, _sentences(translations), strict=True):
        own = each.tiers or {}
        if isinstance(each, SpanTranslation):
            span = Span(each.start, each.end)
        else:
            start = sentences[-1].end + _PAUSE if sentences else 0.0
            ends = (annotation.end for tier in own.values() for annotation in tier)
            span = Span(0, max(ends, default=0) or _PAUSE).shifted(start)
        sentences.append(Annotation(start=span.start, end=span.end, label=label))
        for name, tier in own.items():
            for annotation in tier:
                times = Span(annotation.start, annotation.end).shifted(span.start)
                tiers[name].append(annotation.model_copy(update=times._asdict()))
    return {"sentences" if "sentences" not in tiers else "whole sentences": sentences, **tiers}
