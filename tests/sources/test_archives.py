import bz2
import gzip
import io
import lzma
import pickle
import random
import shutil
import subprocess
import tarfile
import threading
import unicodedata
import zipfile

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


def contents(*paths):
    return {
        member.name.removeprefix(source.name + "/"): member.read()
        for source in open_sources(paths)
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


def test_names_from_korean_windows_are_read(tmp_path):
    korean = "라벨링데이터\\한파.json".encode("cp949")
    data = write_zip(tmp_path / "a.zip", [("x" * len(korean), b"1")]).read_bytes()
    saved(tmp_path / "a.zip", data.replace(b"x" * len(korean), korean))
    assert contents(tmp_path / "a.zip") == {"라벨링데이터/한파.json": b"1"}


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
