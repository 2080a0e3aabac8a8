import json
import multiprocessing
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import signdata
from signdata import SigndataError
from signdata.schema import Annotation, Camera, Clip, Person, Recording, Repair, Sample, StreamInfo
from signdata.store import (
    files,
    finish_stream,
    finish_video,
    write_stream,
    write_stream_shard,
    write_video_shard,
)
from signdata.store.video import stream as recordings
from tests.factories import make_dataset, make_keypoints, make_sample

details = st.dictionaries(st.text(max_size=4), st.none() | st.integers() | st.text(max_size=4))
times = st.floats(0, 100)
annotations = st.builds(Annotation, start=times, end=times, label=st.text(), details=details)
samples = st.builds(
    Sample,
    id=st.text(min_size=1),
    split=st.sampled_from(["train", "test", "unassigned"]),
    text=st.none() | st.text(),
    synthetic=st.none() | st.booleans(),
    duration=times,
    glosses=st.lists(st.text(), max_size=3),
    tiers=st.dictionaries(st.text(max_size=3), st.lists(annotations, max_size=2), max_size=2),
    keypoints=st.none() | st.integers(0, 3).map(make_keypoints),
    people=st.dictionaries(st.just("signer"), st.builds(Person, id=st.text(), details=details)),
    metadata=details,
    repairs=st.lists(st.builds(Repair, kind=st.text(), where=st.text()), max_size=2),
)


@given(st.lists(samples, min_size=1, max_size=4, unique_by=lambda sample: sample.id))
def test_any_sample_comes_back_equal(tmp_path_factory, written):
    corpus = signdata.open(make_dataset(tmp_path_factory.mktemp("any"), written))
    assert len(corpus) == len(written)
    for sample in written:
        assert corpus[sample.id] == sample


def test_keypoints_keep_their_meaning_and_gaps(tmp_path):
    camera = Camera(projections={"front": tuple(range(12))})
    keypoints = make_keypoints(kind="3d", camera=camera, width=1920, height=1080, timing="original")
    keypoints.values[1, 5] = np.nan
    corpus = signdata.open(make_dataset(tmp_path, [make_sample(keypoints=keypoints)]))
    assert corpus.keypoints(0) == keypoints
    assert corpus[0].duration == pytest.approx(4 / 25)


def test_access_by_position_and_id(tmp_path):
    corpus = signdata.open(make_dataset(tmp_path), split="validation")
    assert [sample.id for sample in corpus] == corpus.ids == ["s006", "s007"]
    assert corpus[-1] == corpus["s007"]
    assert "s007" in corpus
    assert "s000" not in corpus
    with pytest.raises(KeyError, match="not in the selection"):
        corpus["s000"]
    with pytest.raises(IndexError):
        corpus[2]


def test_batches_are_capped_by_bytes(tmp_path):
    long = [make_sample(number, keypoints=make_keypoints(4000, number)) for number in range(5)]
    corpus = signdata.open(make_dataset(tmp_path, long))
    batches = list(pa.ipc.open_stream(tmp_path / "train/data-00000.arrow"))
    assert [batch.num_rows for batch in batches] == [2, 2, 1]
    assert all(batch.nbytes < files.BATCH_BYTES for batch in batches)
    assert [sample.keypoints for sample in corpus] == [sample.keypoints for sample in long]
    assert corpus.select(ids=["s001", "s004"]).column("keypoint_fps").to_pylist() == [25, 25]


def test_a_corpus_travels_to_a_spawned_process_without_its_content(tmp_path):
    corpus = signdata.open(make_dataset(tmp_path), split="test")
    list(corpus)
    assert len(pickle.dumps(corpus)) < 2000
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(corpus.keypoints, 1).result() == corpus.keypoints(1)


def test_features_follow_their_samples(tmp_path):
    def lookup(name):
        return None if name == "s007" else np.full((2, 3), int(name[1:]))

    write_stream(make_dataset(tmp_path), "features", StreamInfo(name="toy", width=3), lookup)
    corpus = signdata.open(tmp_path, split="validation")
    assert corpus.features("toy").frame_counts.tolist() == [2, 0]
    assert corpus[0].features["toy"].tolist() == [[6] * 3] * 2
    assert corpus[1].features["toy"].shape == (0, 3)
    assert "other" not in corpus[0].features
    with pytest.raises(SigndataError, match="It has: toy"):
        corpus.features("other")


def test_a_stream_out_of_order_is_refused(tmp_path):
    corpus, info = signdata.open(make_dataset(tmp_path)), StreamInfo(name="toy", width=1)
    rows = [(name, None) for name in reversed(corpus.ids)]
    shard = write_stream_shard(tmp_path, "features", info, "train", 0, rows)
    with pytest.raises(SigndataError, match="order"):
        finish_stream(tmp_path, "features", info, [shard])
    assert corpus.feature_names == []


def test_another_data_sets_features_are_refused(tmp_path):
    ours = make_dataset(tmp_path / "ours", [make_sample(0)])
    theirs = make_dataset(tmp_path / "theirs", [make_sample(1)])
    write_stream(theirs, "features", StreamInfo(name="toy", width=1), lambda _: np.ones((1, 1)))
    shutil.copytree(theirs / "features", ours / "features")
    with pytest.raises(SigndataError, match="ids are not this data set's"):
        signdata.open(ours)[0].features["toy"]


def test_repeated_ids_are_refused(tmp_path):
    with pytest.raises(SigndataError, match="repeat: s001"):
        make_dataset(tmp_path, [make_sample(1), make_sample(1, split="test")])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "format version 99.*Upgrade"),
        ({"index": {"path": "../x", "rows": 1, "size": 1, "checksum": ""}}, "inside the data set"),
        ({"shards": []}, "10 rows for 0 samples"),
    ],
)
def test_a_manifest_that_cannot_be_believed_is_refused(tmp_path, change, message):
    path = make_dataset(tmp_path) / "signdata.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(SigndataError, match=message):
        signdata.open(tmp_path)


def test_a_wrong_folder_is_named(tmp_path):
    make_dataset(tmp_path / "inner")
    with pytest.raises(SigndataError, match=r"Did you mean .*inner"):
        signdata.open(tmp_path)
    (tmp_path / ".work").mkdir()
    with pytest.raises(SigndataError, match="unfinished"):
        signdata.open(tmp_path)


def test_opening_imports_nothing_heavy(tmp_path):
    script = (
        "import sys, signdata; signdata.open(sys.argv[1], split='train')[0];"
        "print(*{'torch', 'datasets', 'av', 'cv2'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, make_dataset(tmp_path)]
    assert subprocess.check_output(command, text=True).strip() == ""


def test_recordings_come_back_whole_from_many_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(recordings, "_EXTENTS_AT_ONCE", 3)
    folder = make_dataset(tmp_path)
    shard, extents = write_video_shard(folder, 0, [(f"{n}.png", b"x" * n) for n in range(1, 11)])
    clips = {
        f"s{n:03}": [Clip(Recording(str(n), "front", "frames", tuple(extents[2 * n : 2 * n + 2])))]
        for n in range(5)
    }
    finish_video(folder, clips, [shard])
    assert pq.ParquetFile(folder / "video/recordings.parquet").num_row_groups == 5
    assert dict(signdata.open(folder).folder.video) == clips


def test_threads_may_read_one_corpus_at_once(tmp_path):
    dataset = make_dataset(tmp_path / "toy")
    names = ["id", "duration", "text", "id"]
    expected, start = [signdata.open(dataset).column(name) for name in names], Barrier(len(names))

    def read(corpus, name):
        start.wait()
        return corpus.column(name)

    with ThreadPoolExecutor(len(names)) as pool:
        for _ in range(300):
            assert list(pool.map(read, [signdata.open(dataset)] * len(names), names)) == expected
