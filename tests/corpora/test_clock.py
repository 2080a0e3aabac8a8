"""A sample has one clock, in every interface and after every export."""

import csv
import random
import shutil
from fractions import Fraction

import datasets
import numpy as np
import pyarrow.parquet as pq
import pympi
import pytest

import signdata
from signdata.corpora import convert
from signdata.demo.archives import write_folder
from signdata.display.payload import sample_payload
from signdata.export.clips import export_clips
from signdata.export.elan import export_elan
from signdata.export.parquet import export_parquet
from signdata.export.pose import export_pose
from signdata.export.tsv import export_tsv
from signdata.extraction import Extractor, extract
from signdata.formats.pose import pose_bytes
from signdata.jobs import Engine
from signdata.loading import SignDataset
from signdata.schema import Keypoints
from tests.corpora.downloads import reasons, report, table
from tests.video.numbered import indices, write_video

FRAMES = 60


class Shown(Extractor):
    name, width, dtype = "shown", 1, "float32"

    def extract(self, frames, clip):
        return np.float32(indices(np.array(list(frames))))[:, None]


def numbered_pose(numbers, fps):
    """Every x is 1,000 more than its frame's number."""
    values = np.ones((len(numbers), 137, 3), np.float32)
    values[..., 0] = 1000 + np.array(numbers)[:, None]
    return pose_bytes(Keypoints(values=values, kind="2d", fps=float(fps), width=2000, height=64))


def numbers(values):
    return (np.asarray(values).reshape(len(values), -1)[:, 0] - 1000).round().astype(int).tolist()


def write_eaf(path, signs, origin=0, sentences=(), video="talk.mp4"):
    eaf = pympi.Eaf()
    eaf.remove_tier("default")
    if video:
        eaf.add_linked_file(
            f"file:///C:/elsewhere/{video}", mimetype="video/mp4", time_origin=origin
        )
    for name, rows in {"signs": signs, "sentences": sentences}.items():
        eaf.add_tier(name)
        for start, end, label in rows:
            eaf.add_annotation(name, start, end, label)
    eaf.to_file(path)


def spans(annotations):
    return [(round(1000 * a.start), round(1000 * a.end), a.label) for a in annotations]


@pytest.mark.parametrize("seed", range(6))
def test_frames_keypoints_and_annotations_keep_their_own_time(tmp_path, seed):
    rng, source = random.Random(seed), tmp_path / "in"
    fps = rng.choice([Fraction(25), Fraction(30000, 1001), Fraction(12), Fraction(50)])
    length, origin = int(1000 * FRAMES / fps), rng.choice([0, 0, 130, 300])
    edges = sorted(rng.sample(range(origin, length, 100), 4))
    wanted = [(edges[0], edges[1]), (edges[2], edges[3])]
    # A sign's label is its start on the recording's clock.
    signs = [(at, at + 70, str(at)) for at in range(origin, length - 70, 90)]
    source.mkdir()
    write_video(source / "talk.mp4", FRAMES, fps)
    (source / "talk.pose").write_bytes(numbered_pose(range(FRAMES), round(fps)))
    own = [
        [(a - origin, b - origin, label) for a, b, label in rows]
        for rows in (signs, [(*s, "x") for s in wanted])
    ]
    write_eaf(source / "talk.eaf", own[0], origin, own[1])
    corpus, options = "elan", {"sentences": "sentences"}
    if seed % 2:
        rows = [(n, "x", "talk.mp4", a / 1000, b / 1000) for n, (a, b) in enumerate(wanted)]
        write_folder(
            source, [("samples.csv", table(["id", "text", "video", "start", "end"], rows))]
        )
        corpus, options = "custom", {}
    convert(corpus, source, out := tmp_path / "out", video=("link", "copy")[seed // 3], **options)
    extract(out, Shown(), engine=Engine(workers=1))

    frames = [[n for n in range(FRAMES) if a <= 1000 * n / fps < b] for a, b in wanted]
    tiers = [
        [(max(s, a) - a, min(e, b) - a, label) for s, e, label in signs if e > a and s < b]
        for a, b in wanted
    ]
    stored = signdata.open(out)
    assert [indices(sample.frames()) for sample in stored] == frames
    assert [numbers(sample.keypoints.values) for sample in stored] == frames
    assert [sample.features["shown"].ravel().tolist() for sample in stored] == frames
    assert [spans(sample.tiers["signs"]) for sample in stored] == tiers
    for sample, (a, b) in zip(stored, wanted, strict=True):
        assert (sample.keypoints.fps, sample.duration) == pytest.approx(
            (float(fps), (b - a) / 1000)
        )
        for sign in sample.tiers["signs"]:
            assert ("clipped" in sign.details) == (not a <= int(sign.label) <= b - 70)

    def plain_signs(row):
        (own,) = (tier["annotations"] for tier in row["tiers"] if tier["name"] == "signs")
        return [(round(1000 * a["start"]), round(1000 * a["end"]), a["label"]) for a in own]

    export_parquet(stored, tmp_path / "parquet")
    (parquet,) = (tmp_path / "parquet").rglob("*.parquet")
    for rows in (
        datasets.load_from_disk(str(out))["unassigned"],
        signdata.load(out),
        pq.read_table(parquet).to_pylist(),
    ):
        assert [numbers(row["keypoints"]) for row in rows] == frames
        assert [plain_signs(row) for row in rows] == tiers
    assert [
        numbers(item.values) for item in SignDataset(stored, "keypoints", pipeline="raw")
    ] == frames
    assert [item.values.ravel().tolist() for item in SignDataset(stored, "shown")] == frames

    for sample, own, signed, (a, _) in zip(stored, frames, tiers, wanted, strict=True):
        payload = sample_payload(sample, lambda view, clip: {}, None)
        times = np.array(payload["scenes"][0]["video"]["times"][:-1])
        np.testing.assert_allclose(times[1:] + a / 1000, np.array(own[1:]) / float(fps), atol=2e-3)
        (tier,) = (tier["annotations"] for tier in payload["tiers"] if tier["name"] == "signs")
        assert [round(1000 * sign["start"]) for sign in tier] == [sign[0] for sign in signed]

    export_tsv(stored, tmp_path / "signs.tsv", annotations=True)
    with (tmp_path / "signs.tsv").open(encoding="utf-8-sig") as file:
        listed = [row for row in csv.DictReader(file, delimiter="\t") if row["tier"] == "signs"]
    assert [round(1000 * float(row["start"])) for row in listed] == [
        s[0] for own in tiers for s in own
    ]

    export_elan(stored, back := tmp_path / "elan")
    export_pose(stored, tmp_path / "pose")
    for name, signed, (a, _) in zip(stored.ids, tiers, wanted, strict=True):
        eaf = pympi.Eaf(back / f"{name}.eaf")
        assert int(eaf.media_descriptors[0].get("TIME_ORIGIN", 0)) == a
        assert eaf.get_annotation_data_for_tier("signs") == signed
        shutil.copy(tmp_path / "pose" / f"{name}.pose", back)
    header, *lines = (back / "samples.csv").read_text("utf-8-sig").splitlines()
    named = [f"{line},{name}.pose" for line, name in zip(lines, stored.ids, strict=True)]
    (back / "samples.csv").write_text("\n".join([f"{header},pose", *named]))
    convert("custom", [back, source / "talk.mp4"], tmp_path / "again")
    again = signdata.open(tmp_path / "again")
    assert [indices(sample.frames()) for sample in again] == frames
    assert [numbers(sample.keypoints.values) for sample in again] == frames
    assert [sample.tiers for sample in again] == [sample.tiers for sample in stored]

    if shutil.which("ffmpeg") and seed < 2:
        export_clips(stored, tmp_path / "clips", engine=Engine(workers=1))
        convert("custom", list((tmp_path / "clips").rglob("*.mp4")), tmp_path / "cut")
        assert [indices(sample.frames()) for sample in signdata.open(tmp_path / "cut")] == frames


@pytest.fixture
def row(tmp_path):
    """One row of a recording of 6 s at 10 fps, with whatever else lies in its folder."""
    (source := tmp_path / "in").mkdir()
    write_video(source / "talk.mp4", FRAMES, 10)

    def converted(start, end, **cells):
        cells = {"id": "a", "text": "x", "video": "talk.mp4", "start": start, "end": end} | cells
        write_folder(source, [("samples.csv", table(list(cells), [list(cells.values())]))])
        convert("custom", source, tmp_path / "out")
        return signdata.open(tmp_path / "out")["a"]

    converted.source, converted.out = source, tmp_path / "out"
    return converted


def test_elans_offset_is_applied_without_a_span_too(row):
    write_eaf(row.source / "talk.eaf", [(1000, 1500, "A")], origin=3000)
    assert spans(row("", "").tiers["signs"]) == [(4000, 4500, "A")]


@pytest.mark.parametrize(
    ("sign", "video", "start", "expected"),
    [
        ((4000, 4500), None, 4, [(0, 500, "A")]),
        ((0, 500), None, 4, [(0, 500, "A")]),
        ((0, 500), "talk.mp4", 4, []),
        ((1200, 1500), "talk.mp4", 1, [(200, 500, "A")]),
        ((1200, 1500), None, 1, None),
    ],
)
def test_an_elan_file_is_cut_once_or_the_doubt_is_said(row, sign, video, start, expected):
    write_eaf(row.source / "a.eaf", [(*sign, "A")], video=video)
    sample = row(start, start + 2, elan="a.eaf")
    if expected is None:
        assert not sample.tiers and "may count from" in reasons(row.out, status="incomplete")
    else:
        assert spans(sample.tiers["signs"]) == expected
        assert ("1 annotations lie outside" in reasons(row.out, kind="file")) == (not expected)


@pytest.mark.parametrize(
    ("shown", "fps", "expected"),
    [(range(40, 60), 10, range(40, 60)), (range(30), 5, range(20, 30)), (range(45), 10, None)],
)
def test_keypoints_are_cut_once_or_the_doubt_is_said(row, shown, fps, expected):
    (row.source / "a.pose").write_bytes(numbered_pose(shown, fps))
    sample = row(4, 6, pose="a.pose")
    if expected is None:
        assert not sample.keypoints and "fits neither" in reasons(row.out, status="incomplete")
    else:
        assert numbers(sample.keypoints.values) == list(expected)


@pytest.mark.parametrize(
    ("start", "end", "duration", "unit"), [(0, 2000, 6, "milliseconds"), (10, 50, None, "frames")]
)
def test_a_span_in_another_unit_gives_the_real_length_and_a_hint(row, start, end, duration, unit):
    assert row(start, end).duration == duration
    assert list(signdata.load(row.out)["duration"]) == [duration]
    assert report(row.out, kind="sample")[0]["status"] == "incomplete"
    assert f"may be {unit}" in reasons(row.out, kind="sample")
