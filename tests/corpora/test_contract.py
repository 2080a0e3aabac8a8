"""What holds for every corpus of whole samples, from a folder and from its archives."""

import shutil
from collections import Counter

import numpy as np
import pytest

import signdata
from signdata.corpora import CORPORA, convert, reader_for
from signdata.corpora.reader import Role
from signdata.demo.archives import write_folder, write_tar
from signdata.errors import SigndataError
from signdata.jobs import Engine
from signdata.store.verifying import verify
from tests.corpora.downloads import FRAMES, files_under, report, sample_shards, write_download


@pytest.fixture(
    scope="module", params=[name for name in CORPORA if name not in ("elan", "subtitles")]
)
def corpus(request):
    return request.param


@pytest.fixture(scope="module", params=["folder", "archives"])
def packing(request):
    return request.param


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    made = {}

    def get(corpus, packing):
        if (corpus, packing) not in made:
            folder = tmp_path_factory.mktemp(corpus) / "download"
            made[corpus, packing] = write_download(corpus, folder, packing)
        return made[corpus, packing]

    return get


@pytest.fixture(scope="module")
def download(downloads, corpus, packing):
    return downloads(corpus, packing)


@pytest.fixture(scope="module")
def converted(corpus, download, tmp_path_factory):
    return convert(corpus, download.root, tmp_path_factory.mktemp("out"), strict=True)


@pytest.fixture
def unpacked(downloads, corpus):
    return files_under(downloads(corpus, "folder").root)


def role_of(corpus, name):
    entry = reader_for(corpus).classify(f"source/{name}")
    return entry and entry.role


def is_video(corpus, name):
    return role_of(corpus, name) in (Role.VIDEO, Role.VIDEO_FRAME)


def assert_video_is_right(folder, download):
    """Lossy video differs from its drawing, but less than from any other sample's."""
    stored = signdata.open(folder)
    films = [example.take.film() for example in download.examples]
    for example, drawn in zip(download.examples, films, strict=True):
        frames = stored[example.id].frames().astype(np.float32)
        assert frames.shape == drawn.shape
        errors = [np.square(frames - film).mean() for film in films if film.shape == drawn.shape]
        assert np.square(frames - drawn).mean() == min(errors) < 64


def test_samples_say_what_the_download_does(converted, download):
    stored = signdata.open(converted.path)
    assert sorted(stored.ids) == sorted(example.id for example in download.examples)
    for example in download.examples:
        sample = stored[example.id]
        assert (sample.split, sample.text) == (example.split, example.text)
        assert (sample.signer, sample.glosses) == (example.signer, example.glosses)
        if reader_for(converted.corpus.name).skeleton:
            np.testing.assert_array_equal(sample.keypoints.values, example.keypoints)
    assert converted.splits == Counter(example.split for example in download.examples)


def test_video_is_linked_in_a_folder_and_copied_out_of_an_archive(converted, download, packing):
    assert_video_is_right(converted.path, download)
    assert any(converted.path.glob("video/*.arrow")) == (packing == "archives")


def test_the_folder_is_whole_and_loads_with_plain_datasets(converted, download):
    import datasets

    assert not verify(converted.path, workers=1).faults
    assert not (converted.path / ".work").exists()
    train = datasets.load_from_disk(str(converted.path))["train"]
    texts = {example.id: example.text for example in download.examples if example.split == "train"}
    assert dict(zip(train["id"], train["text"], strict=True)) == texts


def test_every_sample_has_its_line_in_the_report(converted):
    lines = report(converted.path, kind="sample")
    assert [line["id"] for line in lines] == signdata.open(converted.path).ids
    assert all(line["file"] and line["status"] == "kept" for line in lines)
    assert len(report(converted.path, kind="video", status="kept")) == len(lines)


def test_every_file_is_accounted_for(corpus, unpacked, tmp_path):
    source = write_folder(tmp_path / "source", [*unpacked.items(), ("notes.pdf", b"?")])
    convert(corpus, source, tmp_path / "out")
    counted = {line["file"]: line.get("files", 1) for line in report(tmp_path / "out")}
    assert sum(counted.values()) == len(unpacked) + 1


def test_packing_and_member_order_change_no_sample(
    corpus, converted, unpacked, tmp_path, small_tasks
):
    files = list(unpacked.items())
    shuffled = [files[place] for place in np.random.default_rng(0).permutation(len(files))]
    convert(corpus, write_tar(tmp_path / "shuffled.tar.gz", shuffled), tmp_path / "out")
    stored = signdata.open(tmp_path / "out")
    for sample in signdata.open(converted.path):
        assert stored[sample.id] == sample
        np.testing.assert_array_equal(stored[sample.id].frames(), sample.frames())


def test_workers_and_source_order_change_no_byte(corpus, unpacked, tmp_path, small_tasks):
    video = {name: data for name, data in unpacked.items() if is_video(corpus, name)}
    sources = [
        write_tar(tmp_path / "video.tar", video.items()),
        write_folder(
            tmp_path / "rest", (file for file in unpacked.items() if file[0] not in video)
        ),
    ]
    convert(corpus, sources, tmp_path / "one", engine=Engine(workers=1))
    convert(corpus, sources[::-1], tmp_path / "two", engine=Engine(workers=2))
    assert files_under(tmp_path / "one") == files_under(tmp_path / "two")


def test_converting_again_writes_nothing(corpus, converted, download):
    def dates():
        return {path: path.stat().st_mtime_ns for path in converted.path.rglob("*")}

    before = dates()
    again = convert(corpus, download.root, converted.path)
    assert (again.outcome, again.counts) == ("unchanged", converted.counts)
    assert dates() == before


def test_a_dry_run_foretells_the_counts_and_the_size(corpus, converted, download, tmp_path):
    foretold = convert(corpus, download.root, tmp_path / "out", dry_run=True)
    assert not (tmp_path / "out").exists()
    assert foretold.counts == converted.counts
    written = sum(path.stat().st_size for path in converted.path.rglob("*.arrow"))
    assert foretold.size == pytest.approx(written, rel=0.15)


@pytest.mark.parametrize("pack", [write_folder, write_tar])
def test_video_can_be_added_later(corpus, downloads, unpacked, tmp_path, pack):
    out = tmp_path / "out"
    video = [file for file in unpacked.items() if is_video(corpus, file[0])]
    rest = write_folder(tmp_path / "rest", (f for f in unpacked.items() if f not in video))
    assert convert(corpus, rest, out).total("video") == 0
    before = sample_shards(out)

    half = len(video) // FRAMES // 2 * FRAMES or 1
    first = convert(corpus, pack(tmp_path / "first.tar", video[:half]), out)
    assert first.total("incomplete") == first.samples - first.total("video") > 0
    second = convert(corpus, [rest, pack(tmp_path / "second.tar", video[half:])], out)
    assert (second.outcome, second.total("kept")) == ("video added", second.samples)
    assert sample_shards(out) == before
    assert_video_is_right(out, downloads(corpus, "folder"))
    assert not verify(out, workers=1).faults


def test_video_none_leaves_it_for_a_later_run(corpus, download, tmp_path):
    without = convert(corpus, download.root, tmp_path, video="none")
    assert (without.total("video"), without.total("incomplete")) == (0, 0)
    assert convert(corpus, download.root, tmp_path).total("video") == without.samples


def test_copied_video_outlives_its_source_unchanged(corpus, converted, unpacked, tmp_path):
    source = write_folder(tmp_path / "source", unpacked.items())
    convert(corpus, source, tmp_path / "out", video="copy")
    shutil.rmtree(source)
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    for sample in signdata.open(converted.path):
        np.testing.assert_array_equal(signdata.open(moved)[sample.id].frames(), sample.frames())


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
def test_compact_video_shows_the_same_frames(corpus, packing, tmp_path):
    download = write_download(corpus, tmp_path / "download", packing, train=1, validation=0)
    convert(corpus, download.root, tmp_path / "out", video="compact", engine=Engine(workers=1))
    shutil.rmtree(download.root)
    assert_video_is_right(tmp_path / "out", download)
    assert signdata.open(tmp_path / "out")[0].clips["front"].recording.kind == "file"


@pytest.mark.parametrize("pack", [write_folder, write_tar])
def test_one_bad_file_stops_nothing_unless_strict(corpus, unpacked, tmp_path, pack, small_tasks):
    bad = next(name for name in reversed(unpacked) if is_video(corpus, name))
    source = pack(tmp_path / "source.tar", (unpacked | {bad: b""}).items())
    with pytest.raises(SigndataError, match=r"--strict.*empty"):
        convert(corpus, source, tmp_path / "out", strict=True)
    with pytest.raises(SigndataError, match="unfinished"):
        signdata.open(tmp_path / "out")

    summary = convert(corpus, source, tmp_path / "out")
    assert (summary.rejected, summary.total("incomplete")) == ({"video": 1}, 1)
    convert(corpus, source, tmp_path / "uninterrupted")
    assert files_under(tmp_path / "out") == files_under(tmp_path / "uninterrupted")


def test_changed_sources_are_noticed(corpus, unpacked, tmp_path):
    source, out = write_folder(tmp_path / "source", unpacked.items()), tmp_path / "out"
    convert(corpus, source, out)
    before = files_under(out)
    write_folder(source, unpacked.items())
    assert convert(corpus, source, out).outcome == "unchanged"

    label = next(name for name in unpacked if role_of(corpus, name) in (Role.LABEL, Role.TABLE))
    (source / label).write_bytes(unpacked[label] + b"\n")
    with pytest.raises(SigndataError, match="other labels, tables or keypoints"):
        convert(corpus, source, out)
    assert files_under(out) == before


def test_the_wrong_corpus_is_named(corpus, download, tmp_path):
    for other in CORPORA.keys() - {corpus, "custom"}:
        with pytest.raises(SigndataError, match=f"signdata convert {corpus}"):
            convert(other, download.root, tmp_path / "out")
        assert not (tmp_path / "out").exists()


def test_an_empty_folder_is_refused(corpus, tmp_path):
    (tmp_path / "nothing").mkdir()
    with pytest.raises(SigndataError, match=r"(?s)nothing.*empty"):
        convert(corpus, tmp_path / "nothing", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_it_has_its_command(cli, corpus, downloads, tmp_path):
    download = downloads(corpus, "folder")
    outcome = cli("convert", corpus, download.root, "-o", tmp_path / "out")
    assert outcome.status == 0
    assert f"Wrote {len(download.examples)} samples" in outcome.out
    if published := reader_for(corpus).info.published_total:
        assert f"{published:,}" in outcome.out
