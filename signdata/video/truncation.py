"""Tell a cut-off file from one whose header merely misstates its duration.

Decoders stop quietly at the end of a cut-off file, and durations in headers are often wrong. The
byte sizes that containers give their own top-level parts are reliable, so those decide.
"""

from signdata.video.extents import ByteRange

_MP4_BOXES = {b"ftyp", b"moov", b"mdat", b"moof", b"free", b"skip", b"wide", b"sidx", b"styp"}
_MATROSKA = b"\x1a\x45\xdf\xa3"
_MATROSKA_PARENTS = {b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"}  # segment, cluster
_TRANSPORT_PACKET = 188


def promised_size(file: ByteRange) -> int:
    """The fewest bytes that the file's own structure calls for; 0 where it does not say."""
    head = file.read_at(0, 3 * _TRANSPORT_PACKET)
    if head[4:8] in _MP4_BOXES:
        return _mp4_size(file)
    if head.startswith(_MATROSKA):
        return _matroska_size(file)
    if head.startswith(b"RIFF"):
        return _riff_size(file)
    if head[::_TRANSPORT_PACKET] == b"GGG":
        return file.size + -file.size % _TRANSPORT_PACKET
    return 0


def _mp4_size(file: ByteRange) -> int:
    end = 0
    while len(box := file.read_at(end, 16)) >= 8:
        size = int.from_bytes(box[:4], "big")
        if size == 1:
            size = int.from_bytes(box[8:], "big")
        # Size 0 means "to the end of the file", and some phones append data that is no box.
        if size < 8 or (end + size > file.size and box[4:8] not in _MP4_BOXES):
            break
        end += size
    return end


def _matroska_size(file: ByteRange) -> int:
    end = 0
    while head := file.read_at(end, 12):
        id_length = 9 - head[0].bit_length()
        if id_length > 4 or len(head) <= id_length or head[id_length] == 0:
            break
        size_length = 9 - head[id_length].bit_length()
        unknown = (1 << 7 * size_length) - 1
        size = int.from_bytes(head[id_length : id_length + size_length], "big") & unknown
        end += id_length + size_length
        if head[:id_length] in _MATROSKA_PARENTS and size == unknown:
            continue  # A live recording leaves these sizes open; their children still have one.
        end += size
        if head[:id_length] == b"\x18\x53\x80\x67":
            break
    return end


def _riff_size(file: ByteRange) -> int:
    end = 0
    while (chunk := file.read_at(end, 8)).startswith(b"RIFF"):
        size = int.from_bytes(chunk[4:], "little")
        if size == 0xFFFFFFFF:  # written to a pipe
            break
        end += 8 + size
    return end
