"""`convert --update`: a data set follows its sources, and keeps what need not be made again."""

import json
import random
import shutil
from pathlib import Path

import datasets
import numpy as np
import pytest

import signdata
from signdata.corpora import convert
from signdata.demo import write_how2sign, write_niasl2021
from signdata.demo.archives import write_folder, write_tar
from signdata.errors import SigndataError
from signdata.export.elan import export_elan
from signdata.schema import StreamInfo
from signdata.store import finish_stream, updating, write_stream, write_stream_shard
from signdata.store.subset import write_subset
from signdata.store.verifying import verify
from signdata.store.video.relinking import relink
from tests.corpora.downloads import files_under, reasons, report, sample_shards, table
from tests.video.numbered import indices, write_video

SHOWN = StreamInfo(name="shown", width=1, dtype="float32", view="front")


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """Film n shows the numbers from 10 n on. All have four frames and the same size in bytes."""
    folder = tmp_path_factory.mktemp("films")
    for number in range(12):
        write_video(folder / f"{number}.mp4", frames=4, fps=10, first=10 * number)
    made = [(folder / f"{number}.mp4").read_bytes() for number in range(12)]
    sizes = [max(map(len, made)) + 8 - len(film) for film in made]
    return [
        film + n.to_bytes(4) + b"free" + bytes(n - 8) for film, n in zip(made, sizes, strict=True)
    ]


def extract(root):
    """Features that are the numbers shown. Returns the ids whose video it had to read."""
    corpus, read, shards, clips = signdata.open(root), [], [], []
    stored = corpus.folder.stream("features", "shown") if corpus.feature_names else None

    def values(sample, row):
        clips.append(sample.clips["front"].fingerprint if sample.clips else None)
        if stored and stored.frame_counts[row] and not stored.stale[row]:
            return stored[row]
        read.extend([sample.id] if sample.clips else [])
        return np.float32(indices(sample.frames()))[:, None] if sample.clips else None

    for split in corpus.splits:
        rows = [(s.id, values(s, row)) for row, s in enumerate(corpus) if s.split == split]
        key = f"x{random.getrandbits(32)}"
        shards.append(write_stream_shard(corpus.path, "features", SHOWN, split, key, rows))
    finish_stream(corpus.path, "features", SHOWN, shards, clips)
    return read


def content(root):
    """All that a data set serves, but for where its video lies."""
    corpus = signdata.open(root)
    assert verify(root, workers=1).intact
    plain = [name for split in datasets.load_from_disk(str(root)).values() for name in split["id"]]
    assert plain == corpus.ids
    index = corpus.index.drop_columns("recording").to_pylist()
    samples = [
        (
            sample.model_dump(exclude={"keypoints": {"values"}}),
            sample.keypoints and sample.keypoints.values.tobytes(),
            {view: clip.fingerprint for view, clip in sample.clips.items()},
            {
                name: array.tobytes()
                for name, array in (*sample.tracks.items(), *sample.features.items())
            },
        )
        for sample in corpus
    ]
    return index, samples


def write_rows(source, *rows, header="id text video"):
    write_folder(source, [("samples.csv", table(header.split(), rows))])


@pytest.fixture
def made(tmp_path, films):
    """Three rows with a video each, converted and with features."""
    source = write_folder(tmp_path / "mine", [(f"{n}.mp4", films[n]) for n in range(3)])
    write_rows(source, *((name, f"text {name}", f"{n}.mp4") for n, name in enumerate("abc")))
    convert("custom", source, tmp_path / "out")
    extract(tmp_path / "out")
    return source, tmp_path / "out"


def test_a_corrected_text_costs_no_feature(made, cli):
    source, out = made
    write_rows(source, ("a", "text a", "0.mp4"), ("b", "mended", "1.mp4"), ("c", "text c", "2.mp4"))
    features = files_under(out / "features/shown/unassigned")
    assert "add --update" in cli("convert", "custom", source, "-o", out).err
    assert (
        "Changed source (1): b."
        in cli("convert", "custom", source, "-o", out, "--update", "--dry-run").out
    )
    assert signdata.open(out)["b"].text == "text b"
    assert "Changed text (1): b." in cli("convert", "custom", source, "-o", out, "--update").out
    assert signdata.open(out)["b"].text == "mended"
    assert files_under(out / "features/shown/unassigned") == features


@pytest.mark.parametrize("update", [False, True])
def test_features_of_a_replaced_video_are_served_by_no_interface(made, films, update):
    source, out = made
    (source / "1.mp4").write_bytes(films[7])
    changes = convert("custom", source, out, update=update).changes
    assert (changes.changed, changes.stale) == ({"video replaced": ["b"]}, {"features/shown": 1})
    corpus = signdata.open(out)
    for use in (
        lambda: corpus["b"].features["shown"],
        lambda: corpus.features("shown"),
        lambda: signdata.load(out, streams="shown"),
    ):
        with pytest.raises(SigndataError, match="stale for b"):
            use()
    assert "shown" not in signdata.load(out).column_names
    assert datasets.load_from_disk(str(out / "features/shown"))["unassigned"][1]["shown"] == []
    assert corpus["c"].features["shown"].ravel().tolist() == [20, 21, 22, 23]
    assert extract(out) == ["b"]
    assert signdata.open(out)["b"].features["shown"][0] == 70


def test_features_follow_their_video_to_another_id_or_name(made):
    source, out = made
    for old, new in (("0", "x"), ("1", "0"), ("x", "1")):
        (source / f"{old}.mp4").rename(source / f"{new}.mp4")
    write_rows(
        source, ("new", "text c", "2.mp4"), ("a", "text a", "0.mp4"), ("b", "text b", "1.mp4")
    )
    changes = convert("custom", source, out, update=True).changes
    assert (changes.added, changes.removed, changes.stale) == (["new"], ["c"], {})
    assert [sample.features["shown"][0, 0] for sample in signdata.open(out)] == [20, 10, 0]


def test_imported_features_follow_their_ids(made):
    source, out = made
    info = StreamInfo(name="theirs", width=1, provenance={"method": "imported"})
    write_stream(out, "features", info, lambda name: np.float16([[ord(name)]]))
    write_rows(
        source,
        ("c", "x", "2.mp4", "test"),
        ("d", "x", "", ""),
        ("a", "x", "0.mp4", ""),
        header="id text video split",
    )
    convert("custom", source, out, update=True)
    assert {s.id: s.features["theirs"].ravel().tolist() for s in signdata.open(out)} == {
        "c": [99],
        "d": [],
        "a": [97],
    }


@pytest.mark.parametrize(
    "bad", [b"id,text,video\na,x,0.mp4\nb,x,y,1.mp4\nc,x,2.mp4\n", b"\xff\xfe?"]
)
def test_a_slip_in_the_table_removes_no_sample(made, bad):
    source, out = made
    before = files_under(out)
    (source / "samples.csv").write_bytes(bad)
    with pytest.raises(SigndataError, match=r"nothing was changed|not UTF-8"):
        convert("custom", source, out, update=True)
    assert files_under(out) == before


def test_a_table_of_some_rows_is_no_guess(made, tmp_path):
    source, out = made
    (patch := tmp_path / "fixes.csv").write_bytes(b"id,text\nb,mended\n")
    with pytest.raises(SigndataError, match=r"1 of the 3 samples.*--prune"):
        convert("custom", patch, out, update=True)
    patch.write_bytes(b"id,text,video\nd,more,1.mp4\n")
    assert convert("custom", patch, out, update=True).changes.added == ["d"]
    assert convert("custom", source, out, update=True, prune=True).changes.removed == ["d"]


@pytest.mark.parametrize("video", ["link", "copy"])
def test_deleting_the_videos_after_use_loses_nothing(tmp_path, films, video):
    source = write_folder(tmp_path / "mine", [("a.mp4", films[1])])
    write_rows(source, ("a", "x", "a.mp4"))
    convert("custom", source, tmp_path / "out", video=video)
    extract(tmp_path / "out")
    (source / "a.mp4").unlink()
    write_rows(source, ("a", "y", "a.mp4"))
    changes = convert("custom", source, tmp_path / "out", update=True).changes
    assert changes.changed == {"text": ["a"]} and "Kept 1 videos" in changes.remarks[0]
    assert signdata.open(tmp_path / "out")["a"].features["shown"][0] == 10


@pytest.mark.parametrize("pack", [write_folder, write_tar])
@pytest.mark.parametrize("home", ["/x", None])
def test_namesakes_given_one_after_the_other_each_get_their_own(tmp_path, films, pack, home):
    rows = [(name, "x", f"{home or tmp_path}/{name}/videos/1.mp4") for name in "ab"]
    write_rows(tmp_path / "tables", *rows)
    name, inner = ("videos", "1.mp4") if pack is write_folder else ("videos.tar", "videos/1.mp4")
    first, second = (pack(tmp_path / f"{'ab'[n]}/{name}", [(inner, films[n])]) for n in (0, 1))
    convert("custom", [tmp_path / "tables", first], tmp_path / "out")
    assert signdata.open(tmp_path / "out", has_video=True).ids == ["a"]
    if pack is write_tar:
        first.unlink()
    convert("custom", second, tmp_path / "out")
    assert [indices(sample.frames())[0] for sample in signdata.open(tmp_path / "out")] == [0, 10]


def test_a_corpus_grows_by_downloads_of_one_name(tmp_path):
    files = files_under(write_niasl2021(tmp_path / "all", train=4, validation=0, frames=3).root)
    ids = sorted({Path(name).stem for name in files if name.endswith(".json")})
    for part in (ids[:2], ids[2:]):
        own = [file for file in files.items() if any(name in file[0] for name in part)]
        convert(
            "niasl2021", write_tar(tmp_path / "download.tar", own), tmp_path / "out", update=True
        )
    convert("niasl2021", tmp_path / "download.tar", tmp_path / "out", update=True)
    convert("niasl2021", tmp_path / "all", tmp_path / "fresh")
    assert content(tmp_path / "out") == content(tmp_path / "fresh")


@pytest.mark.parametrize("keypoints", [True, False])
def test_labels_and_keypoint_files_are_updated_one_by_one(tmp_path, keypoints, small_tasks):
    download = write_niasl2021(
        tmp_path / "in", train=7, validation=1, frames=3, keypoints=keypoints
    )
    source, out, (first, second, third) = download.root, tmp_path / "out", download.examples[:3]
    late = next(source.rglob(f"{second.id}_F.xml"))
    held = late.rename(tmp_path / "held")
    convert("niasl2021", source, out)
    before = sample_shards(out)

    held.rename(late)
    label = next(source.rglob(f"{first.id}.json"))
    label.write_text(json.dumps(json.loads(label.read_bytes()) | {"korean_text": "고침"}))
    next(source.rglob(f"{third.id}_F.xml")).unlink()
    changes = convert("niasl2021", source, out, update=True).changes
    name = "keypoints_2d" if keypoints else "keypoints"
    assert (changes.changed["text"], sorted(changes.changed[name])) == (
        [first.id],
        sorted([second.id, third.id]),
    )
    assert len(before.items() & sample_shards(out).items()) >= 1
    convert("niasl2021", source, tmp_path / "fresh")
    assert content(out) == content(tmp_path / "fresh")
    assert report(out) == report(tmp_path / "fresh")


def test_a_corrected_table_alone_keeps_the_keypoints_of_a_deleted_archive(tmp_path):
    files = files_under(write_how2sign(tmp_path / "all", train=2, validation=1, frames=3).root)
    tables = write_folder(tmp_path / "tables", [f for f in files.items() if f[0].endswith(".csv")])
    rest = write_tar(tmp_path / "rest.tar", [f for f in files.items() if not f[0].endswith(".csv")])
    convert("how2sign", [tables, rest], tmp_path / "out")
    text = signdata.open(tmp_path / "out")[0].text
    for path in tables.rglob("*.csv"):
        path.write_text(path.read_text().replace(text, "Mended."))
    convert("how2sign", [tables, rest], tmp_path / "fresh")
    rest.unlink()
    assert "text" in convert("how2sign", tables, tmp_path / "out", update=True).changes.changed
    assert content(tmp_path / "out") == content(tmp_path / "fresh")


def test_annotations_corrected_in_elan_come_back_and_outlast_other_updates(tmp_path):
    download = write_niasl2021(tmp_path / "in", train=3, validation=1, frames=4)
    convert("niasl2021", download.root, out := tmp_path / "out")
    before = {sample.id: sample.model_copy(deep=False) for sample in signdata.open(out)}
    name = download.examples[0].id
    export_elan(signdata.open(out, split="train"), tmp_path / "elan")
    assert convert("niasl2021", tmp_path / "elan", out, update=True).outcome == "unchanged"

    file, sign = tmp_path / "elan" / f"{name}.eaf", before[name].glosses[0]
    file.write_text(file.read_text().replace(f">{sign}<", ">고침1<"))
    changes = convert("custom", tmp_path / "elan", out, update=True).changes
    assert set(changes.changed) == {"tiers", "glosses", "repairs"} and not changes.removed
    label = next(download.root.rglob(f"{name}.json"))
    label.write_text(json.dumps(json.loads(label.read_bytes()) | {"korean_text": "고침"}))
    assert convert("niasl2021", download.root, out, update=True).changes.changed == {"text": [name]}

    after = signdata.open(out)[name]
    assert after.glosses == ["고침1" if gloss == sign else gloss for gloss in before[name].glosses]
    for field in ("keypoints", "people", "metadata", "signer", "split", "duration"):
        assert getattr(after, field) == getattr(before[name], field)
    assert len(after.frames()) == 4 and len(signdata.open(out)) == 4
    assert "corrected_in_elan" in reasons(out, id=name, kind="sample")


def test_an_update_stopped_at_any_file_is_completed_by_the_same_command(
    made, films, tmp_path, monkeypatch
):
    source, out = made
    before = content(out)
    original = shutil.copytree(out, tmp_path / "original")
    (source / "0.mp4").write_bytes(films[9])
    write_rows(source, ("c", "y", "2.mp4"), ("a", "text a", "0.mp4"))
    convert("custom", source, out, update=True)
    expected, replace = files_under(out), Path.replace

    class Killed(BaseException):
        pass

    for last in range(0, 100, 2):
        shutil.rmtree(out)
        shutil.copytree(original, out)
        moves = iter(range(last))

        def dying(path, target, moves=moves):
            if next(moves, None) is None:
                raise Killed
            return replace(path, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", dying)
            try:
                convert("custom", source, out, update=True)
                break
            except Killed:
                pass
        if (out / updating.layout.STAGED).exists():
            with pytest.raises(SigndataError, match="unfinished"):
                signdata.open(out)
        else:
            assert [s.text for s in signdata.open(out)] == [s[0]["text"] for s in before[1]]
        convert("custom", source, out, update=True)
        assert files_under(out) == expected
    assert 10 < last < 98


def test_a_subset_is_not_updated_from_its_parents_sources(made, tmp_path):
    source, out = made
    write_subset(signdata.open(out, ids=["b"]), tmp_path / "part")
    with pytest.raises(SigndataError, match="It is a subset"):
        convert("custom", source, tmp_path / "part", update=True)


class World:
    """Sources that change at random: rows, and files that share names across two folders."""

    def __init__(self, root, films, rng):
        self.source, self.films, self.rng = root / "mine", films, rng
        self.names = [f"{folder}/{name}.mp4" for folder in ("x", "y") for name in "pqr"]
        self.rows = {}
        write_folder(self.source, [(name, rng.choice(films)) for name in self.names[::2]])
        for _ in range(3):
            self.edit_row()

    def files(self):
        return [name for name in self.names if (self.source / name).exists()]

    def edit_row(self):
        rng = self.rng
        span = rng.choice([("", ""), ("", ""), ("0.1", "0.3")])
        cells = (f"text {rng.randrange(4)}", rng.choice(self.names), rng.choice(["train", "test"]))
        self.rows[rng.choice("abcdef")] = (*cells, *span)

    def remove_row(self):
        if len(self.rows) > 1:
            del self.rows[self.rng.choice(sorted(self.rows))]

    def reorder(self):
        self.rows = dict(self.rng.sample(sorted(self.rows.items()), len(self.rows)))

    def write_file(self):
        write_folder(self.source, [(self.rng.choice(self.names), self.rng.choice(self.films))])

    def rename_file(self):
        (self.source / self.rng.choice(self.files())).rename(
            self.source / self.rng.choice(self.names)
        )

    def save(self):
        rows = [(name, *cells) for name, cells in self.rows.items()]
        write_rows(self.source, *rows, header="id text video split start end")


@pytest.mark.parametrize("seed", range(8))
def test_any_sequence_of_changes_ends_equal_to_a_fresh_conversion(tmp_path, films, seed):
    rng, out = random.Random(seed), tmp_path / "out"
    world, video = World(tmp_path, films, rng), ("link", "copy")[seed % 2]
    edits = (world.edit_row, world.remove_row, world.reorder, world.write_file, world.rename_file)
    world.save()
    convert("custom", world.source, out, video=video)
    for step in range(6):
        if rng.random() < 0.7:
            extract(out)
        if video == "link" and rng.random() < 0.3 and signdata.open(out, has_video=True).ids:
            (tmp_path / f"moved{step}").mkdir()
            world.source = world.source.rename(tmp_path / f"moved{step}/mine")
            relink(out, world.source)
        for edit in rng.choices(edits, k=3):
            edit()
        world.save()
        # A copy whose file has gone is kept on purpose, unless the update prunes.
        convert("custom", world.source, out, update=True, prune=video == "copy")
        corpus = signdata.open(out)
        for row, sample in enumerate(corpus if corpus.feature_names else ()):
            stream = corpus.folder.stream("features", "shown")
            if stream.frame_counts[row]:
                assert stream[row].ravel().tolist() == indices(sample.frames())

    convert("custom", world.source, fresh := tmp_path / "fresh", video=video)
    extract(out), extract(fresh)
    assert content(out) == content(fresh)
    assert report(out, kind="sample") == report(fresh, kind="sample")
    ids = rng.sample(sorted(world.rows), 1 + len(world.rows) // 2)
    for root in (out, fresh):
        write_subset(signdata.open(root, ids=ids), root.with_suffix(".part"))
    parts = [signdata.open(root.with_suffix(".part")) for root in (out, fresh)]
    for ours, theirs in zip(*parts, strict=True):
        assert (ours, ours.features["shown"].tolist()) == (
            theirs,
            theirs.features["shown"].tolist(),
        )
        assert not ours.clips or indices(ours.frames()) == ours.features["shown"].ravel().tolist()


def shown(root):
    return {s.id: indices(s.frames())[0] if s.clips else None for s in signdata.open(root)}


def part(films, number, name="1.mp4"):
    return [
        ("samples.csv", table(["id", "text", "video"], [(f"p{number}", "x", name)])),
        (name, films[number]),
    ]


@pytest.mark.parametrize("pack", [write_folder, write_tar])
def test_a_part_with_the_name_of_a_deleted_one_erases_nothing(tmp_path, films, pack):
    convert(
        "custom", pack(tmp_path / "jan/data.tar", part(films, 1)), tmp_path / "out", video="copy"
    )
    shutil.rmtree(tmp_path / "jan")
    convert(
        "custom", pack(tmp_path / "feb/data.tar", part(films, 2)), tmp_path / "out", update=True
    )
    assert shown(tmp_path / "out") == {"p1": 10, "p2": 20}


@pytest.mark.parametrize("table_name", ["samples.csv", "more/samples.csv"])
def test_a_second_part_in_the_place_of_the_first_is_not_taken_for_it(tmp_path, films, table_name):
    convert("custom", write_tar(tmp_path / "data.tar", part(films, 1)), tmp_path / "out")
    (_, rows), video = part(films, 2)
    with pytest.raises(SigndataError, match="under another name"):
        convert(
            "custom",
            write_tar(tmp_path / "data.tar", [(table_name, rows), video]),
            tmp_path / "out",
            update=True,
        )
    assert shown(tmp_path / "out") == {"p1": 10}


@pytest.fixture
def apart(tmp_path, films):
    """A table, and its two videos in a source of their own."""
    videos = write_folder(tmp_path / "videos", [("1.mp4", films[1]), ("2.mp4", films[2])])

    def update(*rows, sources=(videos,), **options):
        write_rows(tmp_path / "tables", *((name, "x", cell) for name, cell in rows))
        return convert(
            "custom", [tmp_path / "tables", *sources], tmp_path / "out", update=True, **options
        )

    return update


BOTH = [("a", "1.mp4"), ("b", "2.mp4")]


def test_a_row_that_comes_back_finds_its_video_again(apart, tmp_path):
    apart(*BOTH), apart(BOTH[0]), apart(*BOTH)
    assert shown(tmp_path / "out") == {"a": 10, "b": 20}


def test_a_slip_in_a_videos_name_costs_no_feature(apart, tmp_path):
    apart(*BOTH), extract(tmp_path / "out")
    with pytest.raises(SigndataError, match="b would lose its video"):
        apart(BOTH[0], ("b", "22.mp4"))


@pytest.mark.parametrize("video", ["link", "copy"])
def test_a_renamed_folder_of_videos_is_followed(apart, tmp_path, video):
    apart(*BOTH, video=video), extract(tmp_path / "out")
    apart(*BOTH, sources=[(tmp_path / "videos").rename(tmp_path / "videos_2024")])
    assert shown(tmp_path / "out") == {"a": 10, "b": 20} and not extract(tmp_path / "out")


def test_a_given_video_goes_before_a_remembered_one(apart, films, tmp_path):
    apart(*BOTH, video="copy")
    apart(*BOTH, sources=[write_tar(tmp_path / "better.tar", [("2.mp4", films[5])])])
    assert shown(tmp_path / "out") == {"a": 10, "b": 50}


def test_one_replaced_file_may_be_given_alone(made, films):
    source, out = made
    (source / "1.mp4").write_bytes(films[7])
    convert("custom", source / "1.mp4", out, update=True)
    assert shown(out)["b"] == 70
    assert convert("custom", source, out, update=True).outcome == "unchanged"


def test_an_update_keeps_a_video_that_relink_has_followed(made, tmp_path):
    source, out = made
    (tmp_path / "new").mkdir()
    (source / "1.mp4").rename(tmp_path / "new/1.mp4")
    relink(out, tmp_path / "new")
    assert not convert("custom", source, out, update=True).changes
    assert shown(out)["b"] == 10


def test_prune_deletes_the_bytes_of_a_removed_rows_video(apart, films, tmp_path):
    apart(*BOTH, video="copy"), apart(BOTH[0], prune=True)
    stored = b"".join(files_under(tmp_path / "out/video").values())
    assert films[1] in stored and films[2] not in stored and shown(tmp_path / "out") == {"a": 10}


def test_a_new_column_leaves_the_earlier_ones(tmp_path):
    write_rows(source := tmp_path / "mine", ("a", "x", "y", "p"), header="id text de who")
    convert("custom", source, tmp_path / "out", columns=["text=de"])
    convert("custom", source, tmp_path / "out", update=True, columns=["signer=who"])
    assert (signdata.open(tmp_path / "out")[0].text, signdata.open(tmp_path / "out")[0].signer) == (
        "y",
        "p",
    )


def test_corrections_are_not_overwritten_moved_or_lost_unasked(made, tmp_path):
    source, out = made

    def correct(folder, old, new):
        file = tmp_path / folder / "a.eaf"
        file.write_text(file.read_text().replace(f">{old}<", f">{new}<"))
        return convert("custom", tmp_path / folder, out, update=True)

    for folder in ("first", "second"):
        export_elan(signdata.open(out), tmp_path / folder)
    correct("first", "text a", "uno")
    with pytest.raises(SigndataError, match="another version"):
        correct("second", "text a", "eins")
    correct("first", "uno", "text a")
    assert signdata.open(out)["a"].text == "text a"
    correct("first", "text a", "dos")
    for row, reason in {
        ("z", "text a", "0.mp4"): "old id",
        ("a", "text a", "1.mp4"): "another video",
        ("a", "C", "0.mp4"): "changed in the",
    }.items():
        write_rows(source, row, ("b", "text b", "1.mp4"))
        with pytest.raises(SigndataError, match=reason):
            convert("custom", source, out, update=True)
    convert("custom", source, out, update=True, prune=True)
    write_rows(source, ("a", "text a", "0.mp4"))
    convert("custom", source, out, update=True)
    assert (signdata.open(out)["a"].text, signdata.open(out)["a"].repairs) == ("text a", [])
