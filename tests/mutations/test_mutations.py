"""A damaged file is refused with our own error, or read as an independent reading has it.

SIGNDATA_MUTATIONS sets the number of mutations, which the kinds of file share equally.
"""

import json
import os
import random
import re
import signal
import traceback
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
import pytest

import signdata
from signdata.corpora.niasl2021 import Niasl2021, undo_repairs
from signdata.corpora.reader import Rejected, Role
from signdata.corpora.registry import reader_for
from signdata.demo import write_how2sign, write_phoenix2014t
from signdata.demo.archives import write_folder
from signdata.demo.niasl2021_files import keypoint_xml
from signdata.errors import SigndataError
from signdata.formats.openpose import read_openpose_frame
from signdata.store.verifying import verify
from tests.factories import make_dataset
from tests.mutations.mutating import mutate
from tests.niasl2021 import labels

KINDS_OF_FILE = 10
MUTATIONS = -(-int(os.environ.get("SIGNDATA_MUTATIONS", 600)) // KINDS_OF_FILE)
CPU_SECONDS_TO_A_HANG = 10


def survive(original, read, check):
    """`check` is given each mutation that `read` accepts, and what `read` made of it."""

    def hung(*_):
        raise TimeoutError("The reader hangs.")

    def accepts(data):
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_TO_A_HANG)
        try:
            result = read(data)
        except SigndataError:
            return False
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        check(data, result)
        return True

    signal.signal(signal.SIGVTALRM, hung)
    assert accepts(original)
    accepted, faults = 0, {}
    for seed in range(MUTATIONS):
        try:
            accepted += accepts(mutate(original, random.Random(seed)))
        except Exception as error:
            error.add_note(f"Mutation {seed}")
            place = traceback.extract_tb(error.__traceback__)[-1]
            faults.setdefault((place.filename, place.lineno), error)
    if faults:
        raise ExceptionGroup("The first mutation of each fault", list(faults.values()))
    assert 0 < accepted < MUTATIONS


def same(values, expected):
    return np.array_equal(values, expected, equal_nan=True)


@pytest.mark.parametrize("example", [labels.STUDIO_3D, labels.STUDIO_2D], ids=["3d", "2d shifted"])
def test_niasl2021_label(example):
    original, kind = labels.document(example), "3d" if example.three_dimensional else "2d"
    if kind == "2d":
        labels.shift_confidences(original)["sign_script"]["sign_gestures_weak"].append(
            labels.sign("구름1# ", 0, 1)
        )

    def read(data):
        sample = labels.read(data)
        Niasl2021().remarks(sample)
        return undo_repairs(sample)

    def check(data, sample):
        label = json.loads(data)
        assert (sample.text or "") == str("" if (t := label["korean_text"]) is None else t).strip()
        assert not labels.lost_values(label, sample)
        expected = labels.plain_keypoints(label.get("landmarks") or {}, kind)
        assert same(sample.keypoints.values, expected) if len(expected) else not sample.keypoints
        script = label.get("sign_script") or {}
        for tier, alone in [("dominant", "strong"), ("non_dominant", "weak")]:
            signs = [s for key in ("both", alone) for s in script.get(f"sign_gestures_{key}") or []]
            assert sorted((sign.start, sign.end) for sign in sample.tiers[tier]) == sorted(
                (float(sign["start"]), float(sign["end"])) for sign in signs
            )

    survive(json.dumps(original, ensure_ascii=False).encode(), read, check)


def test_a_download_of_damaged_labels_is_stored_as_read_and_accounted_for(tmp_path, cli):
    original, files, expected = labels.document(labels.STUDIO_2D), {}, {}
    for seed in range(MUTATIONS):
        original["metadata"]["id"] = f"NIA_SL_G1_FOG{seed:06}_1_TW07"
        data = mutate(json.dumps(original, ensure_ascii=False).encode(), random.Random(-seed))
        name = f"1.Training/{original['metadata']['id']}.json"
        files[name] = data
        with suppress(SigndataError):
            sample = labels.read(data)
            expected.setdefault(sample.id, sample)

    out = tmp_path / "out"
    converted = cli(
        "convert",
        "niasl2021",
        write_folder(tmp_path / "in", files.items()),
        "-o",
        out,
        "--workers",
        1,
    )
    assert converted.status == 0, converted.err
    assert (out / "report.jsonl").read_bytes().count(b"\n") == MUTATIONS
    stored = {sample.id: sample for sample in signdata.open(out)}
    assert stored.keys() == expected.keys()
    for sample in expected.values():
        assert all(getattr(stored[sample.id], field) == value for field, value in sample)
    assert cli("info", out).status == cli("audit", out, "--arrays", "--workers", 1).status == 0


def test_niasl2021_xml():
    def check(data, result):
        landmarks = {}
        data = re.sub(
            rb'(outside="1" occluded="0" keyframe="1" points=")[^"]*', rb"\1", data
        )  # unused
        for track in ElementTree.fromstring(data.lstrip()).iter("track"):
            for shape in track.findall("*[@outside='0']"):
                frames, number = landmarks.setdefault(track.get("label"), []), shape.get("frame")
                frames += [None] * (int(number) + 1 - len(frames))
                points = [point.split(",") for point in shape.get("points").split(";") if point]
                frames[int(number)] = [float(value) for x, y, c in points for value in (x, y, c)]
        assert same(result[0].values, labels.plain_keypoints(landmarks, "2d"))

    original = keypoint_xml(labels.STUDIO_2D)
    survive(original, lambda data: Niasl2021().read_keypoints(data, "points.xml"), check)


def test_openpose_frame(tmp_path):
    def check(data, result):
        values, oddity = result
        people = json.loads(data)["people"]
        assert oddity or len(people) == 1
        readings = [
            labels.plain_keypoints({key: [part] for key, part in person.items()}, "2d")
            for person in people
        ]
        assert any(same([values], each) for each in readings) or np.isnan(values).all()
        assert not np.isinf(values).any()

    write_how2sign(tmp_path, train=1, validation=0, test=0, clips=False, frames=1)
    original = next(tmp_path.rglob("*.json")).read_bytes()
    survive(original, lambda data: read_openpose_frame(data, "frame.json"), check)


class OneTable:
    """A download that holds nothing but a table."""

    def __init__(self, name, data):
        self.name, self.data = name, data

    def names(self, role):
        return [self.name] if role is Role.TABLE else []

    def read(self, name):
        return self.data

    def recordings(self, key):
        return {}

    def keypoint_frames(self, key):
        return 0


def lines_of(data):
    return re.split(rb"\r\n|\r|\n", data)


@pytest.mark.parametrize("corpus", ["phoenix2014t", "how2sign", "custom"])
def test_table(tmp_path, corpus):
    if corpus == "phoenix2014t":
        write_phoenix2014t(tmp_path, video=None)
        path = next(tmp_path.rglob("*.train.corpus.csv"))
    elif corpus == "how2sign":
        write_how2sign(tmp_path, clips=False, keypoints=False)
        path = next(tmp_path.rglob("how2sign_realigned_train.csv"))
    else:
        path = tmp_path / "samples.csv"
        rows = [f'clip{n},train,"Rain, ""{n}"" mm",Ana,RAIN {n},false,{n}.5\n' for n in range(6)]
        path.write_text("".join(["id,split,text,signer,glosses,synthetic,duration\n", *rows]))
    original = path.read_bytes()

    def read(data):
        rows = list(reader_for(corpus).read_tables(OneTable(path.name, data)))
        if rows and all(isinstance(row, Rejected) for row in rows):
            raise SigndataError(rows[0].reason)
        return rows

    header, *body = lines_of(original)
    sample_on = {line: row.sample for line, row in zip(body, read(original), strict=False)}

    def check(data, rows):
        lines, by_line = lines_of(data), {row.line: row for row in rows}
        written = b"\n".join(lines).decode().replace('"', "")
        for row in rows:
            if not isinstance(row, Rejected):
                assert (row.sample.text or "").replace('"', "") in written
        if header not in lines:
            return
        # Damage to one line never costs, or alters, another without a word.
        for number, line in enumerate(lines, start=1):
            if line in sample_on:
                row = by_line[number]
                assert isinstance(row, Rejected) or row.sample == sample_on[line]

    survive(original, read, check)


@pytest.fixture
def dataset(tmp_path):
    return make_dataset(tmp_path / "dataset")


def test_id_file(dataset):
    path, whole = dataset.with_name("ids.txt"), signdata.open(dataset)

    def read(data):
        path.write_bytes(data)
        return set(whole.select(ids=path).ids)

    def check(data, chosen):
        text = data.decode("utf-8-sig")
        assert {line.strip() for line in text.split("\n")} & set(whole.ids) <= chosen
        assert all(sample_id in text for sample_id in chosen)

    survive(b"s001\ns003\ns004\ns008\n", read, check)


def test_split_file(dataset):
    path, whole = dataset.with_name("splits.tsv"), signdata.open(dataset)
    body = [f"s00{n}\t{('test', 'train', 'validation')[n % 3]}".encode() for n in range(8)]

    def read(data):
        path.write_bytes(data)
        index = whole.select(split_file=path).index
        return dict(zip(index["id"].to_pylist(), index["split"].to_pylist(), strict=True))

    def check(data, splits):
        for line in set(body) & set(lines_of(data)):
            sample_id, split = line.decode().split("\t")
            assert splits[sample_id] == split
        assert all(split == "unassigned" or key.encode() in data for key, split in splits.items())

    survive(b"\n".join([b"id\tsplit", *body, b""]), read, check)


def test_manifest(dataset):
    path = dataset / "signdata.json"

    def read(data):
        path.write_bytes(data)
        verify(dataset, workers=1)
        return [
            (sample.id, sample.split, sample.text, sample.tiers, sample.keypoints.values.tolist())
            for sample in signdata.open(dataset)
        ]

    original = json.dumps(json.loads(path.read_bytes()), ensure_ascii=False).encode()
    expected = read(original)

    def check(data, samples):
        assert samples == expected

    survive(original, read, check)
