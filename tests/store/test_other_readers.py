"""Features as `datasets`, DuckDB and Polars read them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import signdata
from signdata.export.parquet import export_parquet
from signdata.pose import COMMON_SKELETON
from signdata.schema import Skeleton, StreamInfo
from signdata.store import write_stream
from tests.factories import make_dataset


def features_of(sample_id):
    number = int(sample_id[1:])
    return np.random.default_rng(number).normal(size=(number, 6)).astype(np.float16)


@pytest.fixture
def folder(tmp_path):
    make_dataset(folder := tmp_path / "set")
    write_stream(folder, "features", StreamInfo(name="toy", width=6), features_of)
    return folder


@pytest.mark.parametrize("reader", ["duckdb", "polars"])
def test_exported_parquet_reads_whole(folder, tmp_path, reader):
    library, corpus = pytest.importorskip(reader), signdata.open(folder)
    export_parquet(corpus, tmp_path / "out")
    files = str(tmp_path / "out/data/*.parquet")
    if reader == "duckdb":
        result = library.connect().execute("select * from read_parquet(?)", [files])
        names = [column[0] for column in result.description]
        rows = [dict(zip(names, row, strict=True)) for row in result.fetchall()]
    else:
        rows = library.read_parquet(files).to_dicts()
    assert sorted(row["id"] for row in rows) == corpus.ids
    for row in rows:
        assert row["toy"] == features_of(row["id"]).tolist()
        assert_array_equal(np.ravel(row["keypoints"]), corpus[row["id"]].keypoints.values.ravel())


def test_an_exported_track_has_its_rate_and_skeleton(folder, tmp_path):
    import pyarrow.parquet as pq

    info = StreamInfo(name="pose", width=COMMON_SKELETON.width, fps=10, skeleton=COMMON_SKELETON)
    write_stream(folder, "tracks", info, {"s001": np.ones((2, info.width), np.float16)}.get)
    export_parquet(corpus := signdata.open(folder), out := tmp_path / "out")
    rows = {row["id"]: row["pose_details"] for row in pq.read_table(out / "data").to_pylist()}
    own = corpus["s001"].keypoints
    assert rows.pop("s001") == {"kind": "2d", "fps": 10, "width": own.width, "height": own.height}
    assert not any(rows.values())
    assert Skeleton.model_validate_json((out / "skeleton_pose.json").read_text()) == COMMON_SKELETON
    assert "`pose_details`" in (out / "README.md").read_text()


def test_map_takes_no_more_rows_than_arrow_can_hold(folder, monkeypatch):
    from signdata.store import rows

    largest = 7 * 137 * 3
    monkeypatch.setattr(rows, "USUAL_VALUES", 2 * largest)
    monkeypatch.setattr(rows, "MOST_VALUES", 4 * largest)

    def sizes(dataset, **options):
        mapped = dataset.map(
            lambda batch: {"n": [len(batch["text"])] * len(batch["text"])}, batched=True, **options
        )
        return mapped, list(mapped["n"])

    mapped, usual = sizes(signdata.load(folder).shuffle(0))
    assert usual == [2] * 10
    assert sizes(mapped, batch_size=1000)[1] == [4] * 8 + [2] * 2
    assert all(row["toy"] == features_of(row["id"]).tolist() for row in mapped)


@pytest.mark.parametrize("kind", ["numpy", "torch"])
@pytest.mark.parametrize("columns", [["toy", "keypoints"], ["text", "toy"]])
def test_rows_from_the_memory_map_are_those_that_datasets_gives(folder, kind, columns):
    import datasets

    whole = signdata.load(folder)
    for chosen in (whole, whole.select(range(3, 9)), whole.shuffle(0)):
        ours = chosen.with_format(kind, columns=columns)
        theirs = datasets.Dataset(ours.data, indices_table=ours._indices).with_format(kind, columns)
        keys = list(range(len(ours)))
        found = [ours[key] for key in keys] + pickle.loads(pickle.dumps(ours)).__getitems__(keys)
        for row, key in zip(found, keys * 2, strict=True):
            expected = theirs[key]
            assert list(row) == list(expected)
            assert row["toy"].dtype == expected["toy"].dtype
            for name, value in expected.items():
                assert_array_equal(np.asarray(row[name]), np.asarray(value))
        assert_array_equal(np.asarray(ours[-1]["toy"]), np.asarray(theirs[-1]["toy"]))
        with pytest.raises(IndexError):
            ours[len(ours)]


def test_streamed_features_meet_their_text(folder):
    import datasets

    def streamed(config):
        return datasets.load_dataset(str(folder), config, split="train", streaming=True)

    parts = [streamed("default").select_columns("text"), streamed("toy")]
    rows = list(datasets.concatenate_datasets(parts, axis=1))
    assert [row["text"] for row in rows] == [f"sentence {n}" for n in range(6)]
    assert [row["toy"] for row in rows] == [features_of(f"s{n}").tolist() for n in range(6)]
