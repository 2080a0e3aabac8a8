"""Reading and writing video: files, folders of frames, and either copied into shards."""

from signdata.video.encoding import encode_clip, encode_frames
from signdata.video.errors import VideoError
from signdata.video.images import frame_order, is_frame_name
from signdata.video.pictures import Crop, Pixels
from signdata.video.probing import VIDEO_SUFFIXES, is_video_name, probe, probe_frames, recording_at
from signdata.video.reading import (
    Ended,
    Shown,
    check_length,
    check_rate,
    clips_in_view,
    expected_frames,
    read_frames,
    scan_clip,
    scan_clips,
)
from signdata.video.writing import compact, require_ffmpeg, write_clips

__all__ = [
    "VIDEO_SUFFIXES",
    "Crop",
    "Ended",
    "Pixels",
    "Shown",
    "VideoError",
    "check_length",
    "check_rate",
    "clips_in_view",
    "compact",
    "encode_clip",
    "encode_frames",
    "expected_frames",
    "frame_order",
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
