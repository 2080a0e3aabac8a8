import bz2
import gzip
import io
import lzma
import os
import pickle
import random
import shutil
import struct
import subprocess
import tarfile
import threading
import unicodedata
import wave
import zipfile
import zlib

import py7zr
import pytest

from signdata.demo.archives import split_into_parts, write_7z, write_folder, write_tar, write_zip
from signdata.errors import SigndataError
from signdata.limits import MAX_DOCUMENT_BYTES, MAX_MEMBER_BYTES, MIB
from signdata.sources import DamagedSourceError, UnreadableMemberError, open_sources

NOISE = random.Random(0).randbytes(200_000)
FILES = {
    "a.json": b'{"a": 1}',
    "empty.mp4": b"",
    "1.자연재난/한파.json": b"[1, 2]" * 1000,
    "long/" + "folder/" * 20 + "-name.json": NOISE[:512],
    "video/large.mp4": NOISE[:1000] * 9000,
    "video/noise.mp4": NOISE,
}
LITTER = {"__MACOSX/._a.json": b"x", "video/._noise.mp4": b"x", ".DS_Store": b"x"}
UNTIDY = [(unicodedata.normalize("NFD", name), data) for name, data in (LITTER | FILES).items()]


def contents(*paths, **options):
    return {
        member.name.removeprefix(source.name + "/"): member.read()
        for source in open_sources(paths, **options)
        for member in source.members()
    }


def tar_bytes(files, tar_format=tarfile.GNU_FORMAT):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tar_format) as archive:
        for name, data in files:
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def saved(path, data):
    path.write_bytes(data)
    return path


def in_parts(path):
    return split_into_parts(path, 12)[3]


def in_download_tar(path):
    parts = sorted(split_into_parts(path, 12))
    return write_tar(
        path.with_name("download.tar"), [(f"01.데이터/{p.name}", p.read_bytes()) for p in parts]
    )


def counted_parts(path):
    parts = split_into_parts(path, 12)
    return [p.rename(path.with_name(f"{path.name}.part{n}")) for n, p in enumerate(parts)][-1]


def py7zr_with(folder, *filters):
    with py7zr.SevenZipFile(folder / "a.7z", "w", filters=list(filters)) as archive:
        for name, data in UNTIDY:
            archive.writestr(data, name)
    return folder / "a.7z"


def by_program(folder, program, *options, name="a.zip", files=UNTIDY):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    inside = write_folder(folder / "inside", files)
    subprocess.run(
        [program, *options, folder / name, "."], cwd=inside, check=True, capture_output=True
    )
    return folder / name


def two_gzip_streams(folder):
    data = tar_bytes(UNTIDY)
    return saved(folder / "a.tgz", gzip.compress(data[:700], 1) + gzip.compress(data[700:], 1))


PACKINGS = {
    "folder": lambda to: write_folder(to / "a", UNTIDY),
    "zip": lambda to: write_zip(to / "a.zip", UNTIDY),
    "7z named .zip": lambda to: write_7z(to / "a.zip", UNTIDY),
    "7z with no suffix": lambda to: write_7z(to / "a", UNTIDY),
    "7z lzma": lambda to: py7zr_with(to, {"id": py7zr.FILTER_LZMA, "preset": 1}),
    "7z stored": lambda to: py7zr_with(to, {"id": py7zr.FILTER_COPY}),
    "7z filtered": lambda to: py7zr_with(
        to, {"id": py7zr.FILTER_X86}, {"id": py7zr.FILTER_LZMA2, "preset": 1}
    ),
    "tar": lambda to: write_tar(to / "a.tar", UNTIDY),
    "tar.gz": lambda to: write_tar(to / "a.tar.gz", UNTIDY),
    "pax": lambda to: saved(to / "a.tar", tar_bytes(UNTIDY, tarfile.PAX_FORMAT)),
    "ustar": lambda to: saved(to / "a.tar", tar_bytes(UNTIDY, tarfile.USTAR_FORMAT)),
    "tar.xz": lambda to: saved(to / "a.tar.xz", lzma.compress(tar_bytes(UNTIDY), preset=0)),
    "two gzip streams": two_gzip_streams,
    "two tars": lambda to: saved(to / "a.tar", tar_bytes(UNTIDY[:5]) + tar_bytes(UNTIDY[5:])),
    "7z parts": lambda to: in_parts(write_7z(to / "a.zip", UNTIDY)),
    "zip parts": lambda to: in_parts(write_zip(to / "a.zip", UNTIDY)),
    "counted parts": lambda to: counted_parts(write_tar(to / "a.tar.gz", UNTIDY)),
    "download.tar": lambda to: in_download_tar(write_7z(to / "a.zip", UNTIDY)),
    "archive in a folder": lambda to: in_parts(write_7z(to / "x" / "a.zip", UNTIDY)).parent,
    "zip program, 64 bits": lambda to: by_program(to, "zip", "-r", "-fz"),
    "zip program, .z01": lambda to: by_program(to, "zip", "-r", "-s", "64k").with_suffix(".z02"),
    "zip program, .z01, 64 bits": lambda to: by_program(to, "zip", "-r", "-fz", "-s", "64k"),
    "7z program, deflate64": lambda to: by_program(to, "7z", "a", "-tzip", "-mm=Deflate64", "-mx1"),
    "7z program, resets": lambda to: by_program(to, "7z", "a", "-t7z", "-m0=lzma2:d=1m:c=1m"),
    "7z program, not solid": lambda to: by_program(to, "7z", "a", "-t7z", "-mx1", "-ms=off"),
    "7z program, volumes": lambda to: by_program(
        to, "7z", "a", "-mx1", "-v64k", name="a.7z"
    ).with_name("a.7z.001"),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_every_packing_gives_the_same_files(tmp_path, packing):
    path = PACKINGS[packing](tmp_path)
    assert contents(path) == FILES

    kept, progress = [], []
    sources = open_sources([path])
    for source in sources:
        kept += [m.keep() for m in source.members(progress.append) if "large" not in m.name]
    assert sum(progress) == sum(source.size for source in sources)
    assert sorted(m.read() for m in pickle.loads(pickle.dumps(kept))) == sorted(
        data for name, data in FILES.items() if "large" not in name
    )


def test_bzip2_is_read_in_tar_and_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a", NOISE)
    packed = saved(tmp_path / "b.tar.bz2", bz2.compress(tar_bytes([("b", NOISE)])))
    assert contents(tmp_path / "a.zip", packed) == {"a": NOISE, "b": NOISE}


def bare_zip(folder, names, extra=b""):
    """With names as Windows writes them: bytes in its code page, and no mark."""
    stand_ins = [chr(ord("A") + n) * len(name) for n, name in enumerate(names)]
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        for stand_in in stand_ins:
            (entry := zipfile.ZipInfo(stand_in)).extra = extra
            archive.writestr(entry, b"1")
    data = (folder / "a.zip").read_bytes()
    for stand_in, name in zip(stand_ins, names, strict=True):
        data = data.replace(stand_in.encode(), name)
    return saved(folder / "a.zip", data)


def bare_tar(folder, names):
    return saved(folder / "a.tgz", gzip.compress(tar_bytes((os.fsdecode(n), b"1") for n in names)))


def bare_folder(folder, names):
    return write_folder(folder / "a", [(os.fsdecode(name), b"1") for name in names])


@pytest.mark.parametrize("pack", [bare_zip, bare_tar, bare_folder])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp949", ["책.mp4", "라벨링데이터/한파.json"]),  # The first is also UTF-8, for å.
        ("cp850", ["schön.mp4"]),  # It is also cp949.
        ("shift_jis", ["手話/表.mp4"]),  # A byte of the last character is a backslash.
    ],
)
def test_names_in_a_code_page_are_never_guessed(tmp_path, pack, encoding, names):
    path = pack(tmp_path, [name.encode(encoding) for name in names])
    assert list(contents(path, names_encoding=encoding)) == names
    with pytest.raises(SigndataError, match="--names-encoding"):
        contents(path)


@pytest.mark.parametrize("pack", [bare_zip, bare_tar, bare_folder])
@pytest.mark.parametrize("offered", [None, "cp949", "cp850"])
def test_names_that_can_only_be_utf_8_need_no_option(tmp_path, pack, offered):
    path = pack(tmp_path, ["scho\u0308n.mp4".encode(), "å.mp4".encode(), "책.mp4".encode()])
    assert list(contents(path, names_encoding=offered)) == ["schön.mp4", "å.mp4", "책.mp4"]


def test_a_zip_name_with_two_readings_gets_both(tmp_path):
    path = bare_zip(tmp_path, ["책.mp4".encode("cp949")])
    with pytest.raises(SigndataError, match=r"'å.mp4' in utf-8 .*'책.mp4' in cp949"):
        open_sources([path])
    assert list(contents(path, names_encoding="utf-8")) == ["å.mp4"]
    with pytest.raises(SigndataError, match="--names-encoding utf-16 is no encoding"):
        open_sources([path], names_encoding="utf-16")


@pytest.mark.parametrize(("renamed", "expected"), [(b"", "책.mp4"), (b"since", "__.mp4")])
def test_a_zip_s_own_unicode_name_counts_unless_it_is_outdated(tmp_path, renamed, expected):
    field = struct.pack("<BI", 1, zlib.crc32(b"__.mp4" + renamed)) + "책.mp4".encode()
    path = bare_zip(tmp_path, [b"__.mp4"], struct.pack("<HH", 0x7075, len(field)) + field)
    assert list(contents(path, names_encoding="cp850")) == [expected]


@pytest.mark.parametrize("method", ["PPMd", "BZip2", "Deflate", "Copy", "LZMA2"])
def test_7z_with_the_filter_that_7_zip_adds_for_sound(tmp_path, monkeypatch, method):
    with wave.open(sound := io.BytesIO(), "wb") as file:
        file.setparams((2, 3, 44100, 0, "NONE", ""))
        file.writeframes(NOISE[:60_000])
    files = {"a.wav": sound.getvalue(), "b.json": b"[1]"}
    path = by_program(tmp_path, "7z", "a", f"-m0={method}", name="a.7z", files=files.items())
    monkeypatch.setattr("signdata.sources.sevenzip.CHUNK_BYTES", 1001)
    assert contents(path) == files


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
@pytest.mark.parametrize("version", ["gnu", "0.0", "0.1", "1.0"])
def test_sparse_files_in_a_tar_get_their_zeros_back(tmp_path, name, version):
    if not shutil.which("tar") or b"GNU" not in subprocess.check_output(["tar", "--version"]):
        pytest.skip("GNU tar is not installed")
    with (tmp_path / "a.mp4").open("wb") as file:
        for number in range(60):
            file.seek(20_000 * number + 9000)
            file.write(NOISE[number : number + 100])
        file.truncate(1_300_000)
    files = {"a.mp4": (tmp_path / "a.mp4").read_bytes(), "b.json": b"[1]"}
    saved(tmp_path / "b.json", b"[1]")
    form = ["--format=gnu"] if version == "gnu" else ["-Hpax", f"--sparse-version={version}"]
    subprocess.run(["tar", "-caSf", name, *form, *files], cwd=tmp_path, check=True)
    assert contents(tmp_path / name) == files


@pytest.mark.parametrize(
    "endings",
    [".001 .002 .003", ".00 .01 .02", ".partaa .partab .partac", ".aa .ab .ac"],
)
def test_pieces_are_joined_however_they_are_counted(tmp_path, endings):
    data = lzma.compress(tar_bytes(SMALL))
    pieces = [
        saved(tmp_path / f"a.tar.xz{ending}", data[n * len(data) // 3 : (n + 1) * len(data) // 3])
        for n, ending in enumerate(endings.split())
    ]
    assert contents(pieces[1]) == contents(tmp_path) == dict(SMALL)
    pieces[1].unlink()
    with pytest.raises(DamagedSourceError, match=f"{pieces[1].name}, a piece .* is missing"):
        contents(tmp_path)


@pytest.mark.parametrize("write", [write_zip, write_tar])
def test_member_names_stay_under_their_source(tmp_path, write):
    names = ["../../a", "/etc/b", "./c/../d", "..\\e"]
    path = write(tmp_path / "archive", [(name, b"") for name in names])
    assert list(contents(path)) == ["a", "etc/b", "c/d", "e"]


SMALL = [(f"clip/{n}.json", NOISE[n * 300 : n * 300 + 300] * 3) for n in range(6)]
WRITERS = {"a.zip": write_zip, "a.7z": write_7z, "a.tar": write_tar, "a.tar.gz": write_tar}


@pytest.mark.parametrize("name", WRITERS)
def test_an_archive_cut_anywhere_is_refused(tmp_path, name):
    data = WRITERS[name](tmp_path / name, SMALL).read_bytes()
    end = len(data.rstrip(b"\0")) if name == "a.tar" else len(data)
    for length in {*range(0, end, 97), 1536, end - 1}:
        with pytest.raises(DamagedSourceError, match=rf"{name} is .*[Dd]ownload"):
            contents(saved(tmp_path / name, data[:length]))


@pytest.mark.parametrize("name", ["a.zip", "a.7z", "a.tar.gz"])
def test_no_changed_byte_passes_unnoticed(tmp_path, name):
    data = WRITERS[name](tmp_path / name, SMALL).read_bytes()
    chance = random.Random(name)
    refusals = 0
    for _ in range(300):
        changed = bytearray(data)
        changed[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
        try:
            assert contents(saved(tmp_path / name, changed)) == dict(SMALL)
        except SigndataError:
            refusals += 1
    assert refusals > 200


def test_one_damaged_file_in_a_zip_costs_no_other(tmp_path):
    data = bytearray(write_zip(tmp_path / "a.zip", SMALL).read_bytes())
    data[100] ^= 1
    first, *others = open_sources([saved(tmp_path / "a.zip", data)])[0].members()
    with pytest.raises(UnreadableMemberError, match=r"clip/0\.json is damaged"):
        first.read()
    assert [member.read() for member in others] == [data for _, data in SMALL[1:]]


@pytest.mark.parametrize("place", [0, 1, 3])
def test_a_missing_part_is_named(tmp_path, place):
    parts = split_into_parts(write_7z(tmp_path / "a.zip", SMALL), 4)
    parts[place].unlink()
    expected = "a later one is missing" if place == 3 else f"{parts[place].name}.* missing"
    with pytest.raises(DamagedSourceError, match=expected):
        open_sources([tmp_path])


@pytest.mark.parametrize("lost", [["a.z02"], ["a.zip"], ["a.z01", "a.z02", "a.z03"]])
def test_a_missing_piece_of_a_zip_set_is_named(tmp_path, lost):
    by_program(tmp_path, "zip", "-r", "-s", "64k", files=[("a.mp4", NOISE)])
    for name in lost:
        (tmp_path / name).unlink()
    with pytest.raises(DamagedSourceError, match=f"{lost[0]}.* is missing"):
        open_sources([tmp_path])


def test_a_web_page_saved_as_an_archive_is_called_that(tmp_path):
    with pytest.raises(DamagedSourceError, match="a web page"):
        open_sources([saved(tmp_path / "a.tar.gz", b"<!DOCTYPE html><p>Quota exceeded")])


def test_an_encrypted_7z_gets_a_cure(tmp_path):
    with py7zr.SevenZipFile(tmp_path / "a.7z", "w", password="secret") as archive:
        archive.writestr(b"1", "a")
    with pytest.raises(DamagedSourceError, match=r"encrypted\. Unpack it"):
        contents(tmp_path / "a.7z")


def test_a_link_in_a_tar_is_accounted_for_and_not_followed(tmp_path):
    link = tarfile.TarInfo("a.json")
    link.type, link.linkname = tarfile.SYMTYPE, "../b.json"
    with pytest.raises(UnreadableMemberError, match=r"a link to \.\./b\.json"):
        contents(saved(tmp_path / "a.tar", link.tobuf() + bytes(1024)))


@pytest.mark.parametrize(
    ("name", "limit"), [("a.json", MAX_DOCUMENT_BYTES), ("a.mp4", MAX_MEMBER_BYTES)]
)
def test_a_member_past_the_limit_is_refused_before_it_is_unpacked(tmp_path, name, limit):
    entry = tarfile.TarInfo(name)
    entry.size = limit + 1
    with pytest.raises(SigndataError, match=f"limit .* {limit // MIB:,} MiB"):
        contents(saved(tmp_path / "a.tgz", gzip.compress(entry.tobuf())))


def test_leaving_an_archive_early_stops_its_thread(tmp_path):
    files = [(f"{n}.png", bytes(MIB)) for n in range(60)]
    before = set(threading.enumerate())
    members = open_sources([write_tar(tmp_path / "a.tar.gz", files)])[0].members()
    next(members)
    [thread] = set(threading.enumerate()) - before
    members.close()
    thread.join(60)
    assert not thread.is_alive()
