from signdata.errors import SigndataError


class VideoError(SigndataError):
    """One video cannot be read. Long runs report it and go on."""
