"""Reading and writing video: files, folders of frames, and either copied into shards."""

from signdata.video.encoding import encode_clip, encode_frames
from signdata.video.errors import ChangedVideoError, VideoError
from signdata.video.fingerprints import check_unchanged
from signdata.video.images import frame_order, is_frame_name
from signdata.video.pictures import Crop, Pixels
from signdata.video.probing import VIDEO_SUFFIXES, is_video_name, probe, probe_frames, recording_at
from signdata.video.reading import (
    Ended,
    Shown,
    box_of,
    check_length,
    check_rate,
    clips_in_view,
    expected_frames,
    frame_size,
    read_frames,
    scan_clip,
    scan_clips,
)
from signdata.video.writing import compact, require_ffmpeg, write_clips

__all__ = [
    "VIDEO_SUFFIXES",
    "ChangedVideoError",
    "Crop",
    "Ended",
    "Pixels",
    "Shown",
    "VideoError",
    "box_of",
    "check_length",
    "check_rate",
    "check_unchanged",
    "clips_in_view",
    "compact",
    "encode_clip",
    "encode_frames",
    "expected_frames",
    "frame_order",
    "frame_size",
    "is_frame_name",
    "is_video_name",
    "probe",
    "probe_frames",
    "read_frames",
    "recording_at",
    "require_ffmpeg",
    "scan_clip",
    "scan_clips",
    "write_clips",
]
