from signdata.errors import SigndataError


class VideoError(SigndataError):
    """One video cannot be read. Long runs report it and go on."""


class ChangedVideoError(VideoError):
    """A linked video is in its place, but is not the one that was converted."""
