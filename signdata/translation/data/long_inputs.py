"""How long an input may be for a run, and the spans that a longer one is cut into."""

import logging
import math
from pathlib import Path

from signdata.errors import SigndataError, UsageError, some_of
from signdata.formats.subtitles import read_subtitles
from signdata.limits import MAX_DOCUMENT_BYTES, MIB
from signdata.schema import Clip, Keypoints, Recording, Span
from signdata.translation.run import Run

log = logging.getLogger(__name__)

# Slow signers and pauses at either end stay within this; several sentences in a row do not.
_TIMES_LONGER = 2
# Seconds. Times that are typed, or rounded, may pass a recording's end by this much unremarked.
_OVERRUN = 0.5


def most_frames(run: Run) -> float:
    """The longest input that a run translates, in frames at its own rate."""
    return _TIMES_LONGER * (_longest_trained(run) or math.inf)


def _longest_trained(run: Run) -> int | None:
    record, settings = run.record, run.config.input
    if settings.name in (None, "glosses"):
        return None
    # An older record shows only whether any sample had more than max_frames.
    none_longer = record.counts.get("train", {}).get("shortened") == 0
    return record.longest_input or (settings.max_frames if none_longer else None)


def require_sentence_length(run: Run, frames: int, name: str) -> None:
    """Refuse `frames`, counted at the run's rate, if training saw nothing near that length."""
    if frames <= most_frames(run) or not (longest := _longest_trained(run)):
        return

    def length(count: int) -> str:
        rate = run.config.input.fps
        return f"{count / rate:.1f} s ({count:,} frames)" if rate else f"{count:,} frames"

    raise SigndataError(
        f"{name} lasts {length(frames)}, but {run.path} trained on nothing longer than "
        f"{length(longest)}, and takes at most {_TIMES_LONGER} times that. Give it one sentence at "
        "a time: choose one with --start and --end, or list them in a subtitle file for --spans. "
        "An array is cut by slicing it."
    )


def check_span(span: Span) -> Span:
    if not 0 <= span.start < span.end:
        raise UsageError(
            f"The span runs from {span.start:g} s to {span.end:g} s. It must start at 0 or later, "
            "and end after its start."
        )
    return span


def read_spans(path: Path) -> list[Span]:
    """The times of a subtitle file's cues, in order. Their text, if any, is passed over."""
    if not path.is_file():
        raise SigndataError(f"{path} is not a file. Give the spans as an SRT or WebVTT file.")
    if (size := path.stat().st_size) > MAX_DOCUMENT_BYTES:
        raise SigndataError(
            f"{path} has {size // MIB:,} MiB; the limit for a subtitle file is "
            f"{MAX_DOCUMENT_BYTES // MIB} MiB. Give the spans as an SRT or WebVTT file."
        )
    subtitles = read_subtitles(path.read_bytes(), str(path))
    if subtitles.unreadable:
        line, text = subtitles.unreadable[0]
        raise SigndataError(
            f"{path}, line {line}: {text[:60]!r} is not a start and an end. Write it like "
            "00:00:01,000 --> 00:00:02,500."
        )
    if lines := [str(cue.line) for cue in subtitles.cues if cue.end <= cue.start]:
        log.warning(
            "Cues of %s that do not end after their start are left out: line %s.",
            path,
            some_of(lines),
        )
    if not (spans := [Span(cue.start, cue.end) for cue in subtitles.cues if cue.start < cue.end]):
        raise SigndataError(f"No cue of {path} ends after its start, so it gives no span.")
    return sorted(spans)


def span_name(name: str, span: Span) -> str:
    if span.whole:
        return name
    end = f" to {span.end:.10g} s" if span.end < math.inf else ""
    return f"{name} from {span.start:.10g} s{end}"


def seconds_of(source: Recording | Keypoints) -> float | None:
    if isinstance(source, Recording):
        return source.info.duration
    return source.frames / source.fps if source.fps else None


def cut(source: Recording | Keypoints, span: Span, name: str) -> Clip | Keypoints:
    """The part of a whole recording, or of its keypoints, that `span` covers."""
    seconds = seconds_of(source)
    if seconds is not None and not span.whole:
        if span.start >= seconds:
            raise SigndataError(
                f"{name} lies past the end, which is at {seconds:.2f} s. Check the file, and that "
                "the times are in seconds."
            )
        if seconds + _OVERRUN < span.end < math.inf:
            log.warning("%s stops early: the end is at %.2f s.", name, seconds)
    if isinstance(source, Keypoints):
        return span.cut_keypoints(source, seconds, name)
    return Clip(source, span.start or None, span.end if span.end < math.inf else None)
