"""Tell a cut-off file from one whose header merely misstates its duration.

Decoders stop quietly at the end of a cut-off file, and durations in headers are often wrong. The
byte sizes that containers give their own top-level parts are reliable, so those decide.
"""

from signdata.blobs import ByteRange

_MP4_BOXES = {b"ftyp", b"moov", b"mdat", b"moof", b"free", b"skip", b"wide", b"sidx", b"styp"}
_MATROSKA = b"\x1a\x45\xdf\xa3"
_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675
_ELEMENTS = {
    *(0x1A45DFA3, _SEGMENT, 0xEC, 0xBF),  # the header, the segment, padding, a checksum
    *(_CLUSTER, 0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367),
    *(0xE7, 0x5854, 0xA7, 0xAB, 0xA3, 0xA0, 0xAF),  # what a cluster may hold
}
_TRANSPORT_PACKET = 188


def is_mp4(file: ByteRange) -> bool:
    return file.read_at(4, 4) in _MP4_BOXES


def promised_size(file: ByteRange) -> int:
    """The fewest bytes that the file's own structure calls for; 0 where it does not say."""
    if is_mp4(file):
        return _mp4_size(file)
    head = file.read_at(0, 3 * _TRANSPORT_PACKET)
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
    while element := _matroska_element(file, end):
        kind, end, size = element
        # A live recording leaves its parents' sizes open; their children still have one.
        end += size or 0
        if kind == _SEGMENT and size is not None:
            break
    return end


def broken_at(file: ByteRange) -> int | None:
    """Where the chain of a Matroska file's blocks breaks. FFmpeg would skip on in silence."""
    if file.read_at(0, 4) != _MATROSKA:
        return None
    position, end = 0, _matroska_size(file)
    while position < end:
        if not (element := _matroska_element(file, position)) or element[0] not in _ELEMENTS:
            return position
        kind, position, size = element
        if kind not in (_SEGMENT, _CLUSTER):
            position += size or 0
    return None


def _matroska_element(file: ByteRange, position: int) -> tuple[int, int, int | None] | None:
    """Its id, where its content starts, and its size if it states one."""
    head = file.read_at(position, 12)
    id_length = 9 - head[0].bit_length() if head else 9
    if id_length > 4 or len(head) <= id_length or head[id_length] == 0:
        return None
    size_length = 9 - head[id_length].bit_length()
    unknown = (1 << 7 * size_length) - 1
    size = int.from_bytes(head[id_length : id_length + size_length], "big") & unknown
    kind = int.from_bytes(head[:id_length], "big")
    return kind, position + id_length + size_length, None if size == unknown else size


def _riff_size(file: ByteRange) -> int:
    end = 0
    while (chunk := file.read_at(end, 8)).startswith(b"RIFF"):
        size = int.from_bytes(chunk[4:], "little")
        if size == 0xFFFFFFFF:  # written to a pipe
            break
        end += 8 + size
    return end
