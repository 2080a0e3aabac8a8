import shutil
from dataclasses import fields

import pytest

import signdata
from signdata import Selection, SigndataError
from signdata.errors import UsageError
from signdata.schema import CorpusInfo
from signdata.selection import Criteria
from signdata.store import write_split_file
from tests.factories import make_dataset, make_keypoints, make_sample

ROWS = {
    "a": {"text": "rain", "synthetic": False, "studio": True, "category": "RAIN", "duration": 1},
    "b": {"text": "snow", "synthetic": True, "studio": True, "category": "SNOW", "duration": 2},
    "d": {"text": "눈 온다", "synthetic": False, "studio": False, "duration": 3},
    "e": {"text": None, "keypoints": None},
    "c": {"text": "\u1102\u116e\u11ab  온다", "split": "test", "synthetic": False, "duration": 4},
    "f": {"text": "wind", "split": "test", "keypoints": make_keypoints(kind="3d"), "duration": 5},
}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    samples = [make_sample(at, id=name, **row) for at, (name, row) in enumerate(ROWS.items())]
    return make_dataset(tmp_path_factory.mktemp("selection"), samples)


@pytest.mark.parametrize(
    ("criteria", "options", "expected"),
    [
        ({"split": "Test"}, "--split Test", "cf"),
        ({"split": ["train", "test"]}, "--split train --split test", "abdecf"),
        ({"one_to_one": True}, "--one-to-one", "abf"),
        ({"one_to_one": True, "split": "train"}, "--one-to-one --split train", "ab"),
        ({"one_per_text": True}, "--one-per-text", "abcf"),
        ({"one_per_text": True, "split": "train"}, "--one-per-text --split train", "ab"),
        ({"one_per_text": True, "max_duration": 3}, "--one-per-text --max-duration 3", "abd"),
        ({"synthetic": False}, "--no-synthetic", "adc"),
        ({"synthetic": True}, "--synthetic", "b"),
        ({"studio": False}, "--crowd", "d"),
        ({"keypoints": "3d"}, "--keypoints 3d", "f"),
        ({"keypoints": "2d"}, "--keypoints 2d", "abdc"),
        ({"has_video": False}, "--no-video", "abdecf"),
        ({"category": "SNOW"}, "--category SNOW", "b"),
        ({"signer": ["signer0"]}, "--signer signer0", "ae"),
        ({"min_duration": 2, "max_duration": 4}, "--min-duration 2 --max-duration 4", "bdc"),
    ],
)
def test_python_and_the_command_line_select_alike(
    dataset, cli, tmp_path, criteria, options, expected
):
    assert signdata.open(dataset, **criteria).ids == list(expected)
    listing = tmp_path / "ids.txt"
    assert cli("filter", dataset, "-o", listing, "--ids-only", *options.split()).status == 0
    assert signdata.open(dataset, ids=listing).ids == list(expected)


def test_keyword_criteria_are_the_selections_fields():
    assert list(Criteria.__annotations__) == [field.name for field in fields(Selection)]


def test_unknown_flags_are_left_out_and_counted(dataset, caplog):
    assert signdata.open(dataset, synthetic=False).unknown == {"synthetic": 2}
    assert signdata.open(dataset, synthetic=False, split="test").unknown == {"synthetic": 1}
    assert "Left out 2 samples whose 'synthetic' is unknown" in caplog.text


@pytest.mark.parametrize(
    ("criteria", "message"),
    [
        ({"complete_dates": True}, "records 'complete_dates' for no sample"),
        ({"category": "HAIL"}, "no category HAIL. It has: RAIN, SNOW"),
        ({"split": "dev"}, "no split validation. It has: test, train"),
        ({"split": "tset"}, "tset is no split"),
        ({"synthetic": "no"}, "give True, False or None"),
    ],
)
def test_a_criterion_that_cannot_be_met_is_an_error(dataset, criteria, message):
    with pytest.raises(UsageError, match=message):
        signdata.open(dataset, **criteria)


def test_absent_ids_are_reported(dataset, caplog):
    assert signdata.open(dataset, ids=["a", "z"]).ids == ["a"]
    assert "1 ids in the list are not in" in caplog.text
    with pytest.raises(SigndataError, match="Its ids look like a"):
        signdata.open(dataset, ids=["z"])


def test_an_id_file_from_windows_reads_the_same(dataset, tmp_path):
    (tmp_path / "ids.txt").write_bytes(b"\xef\xbb\xbfa \r\n\r\nf")
    assert signdata.open(dataset, ids=tmp_path / "ids.txt").ids == ["a", "f"]


def test_a_split_file_reassigns_without_copying(dataset, tmp_path):
    write_split_file(path := tmp_path / "split.tsv", {"train": ["f", "a"], "validation": ["b"]})
    corpus = signdata.open(dataset, split_file=path)
    assert corpus.split_sizes == {"train": 2, "validation": 1, "unassigned": 3}
    assert corpus.select(split="train").ids == ["a", "f"]
    assert corpus["f"].split == "train"
    path.write_text("id,split\na,train\na,test\n")
    with pytest.raises(SigndataError, match="line 3: a is in both train and test"):
        signdata.open(dataset, split_file=path)


def test_selecting_reads_no_shard(dataset, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "copy", ignore=shutil.ignore_patterns("*.arrow"))
    assert signdata.open(copy, one_to_one=True, synthetic=False).ids == ["a"]


def test_one_to_one_warns_on_a_partial_download(tmp_path, caplog):
    corpus = CorpusInfo(name="toy", published_counts={"total": 11})
    signdata.open(make_dataset(tmp_path, corpus=corpus), one_to_one=True)
    assert "10 of the corpus's 11 samples" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        "ID\na\nf\n",
        "a\nf\nid\n",
        'My choice\n\n"id"\n"a"\n"f"\n',
        "a;;\n;;\nf;;\n",
        ",id,text\n0,a,b\n1,f,c\n",
        "text\tId\nb\ta\nc\tf\n",
    ],
)
def test_ids_may_be_saved_from_a_spreadsheet(dataset, tmp_path, caplog, content):
    (path := tmp_path / "ids.csv").write_text(content)
    assert signdata.open(dataset, ids=path).ids == ["a", "f"]
    assert not caplog.text


def test_ids_that_look_like_something_else_survive_their_file(tmp_path):
    ids = ["-dash", "id", "a,b", '"quoted"', "end;", "'-apostrophe"]
    folder = make_dataset(tmp_path / "odd", [make_sample(id=name) for name in [*ids, "end"]])
    signdata.open(folder, ids=ids).save_ids(path := tmp_path / "ids.txt")
    assert signdata.open(folder, ids=path).ids == ids
    for name in ("split.tsv", "split.csv"):
        write_split_file(path := tmp_path / name, {"test": ids})
        assert signdata.open(folder, split_file=path, split="test").ids == ids
    assert path.read_text().startswith("id,split\n'-dash,test\n")


def test_an_exported_table_serves_as_ids_and_as_splits(tmp_path):
    folder = make_dataset(tmp_path / "odd", [make_sample(id=name) for name in ("-a", "b", "c")])
    (path := tmp_path / "samples.csv").write_text("id,split\n'-a,test\nb,test\n")
    assert signdata.open(folder, ids=path).ids == ["-a", "b"]
    assert signdata.open(folder, split_file=path, split="test").ids == ["-a", "b"]
    path.write_text("id,split\n#NAME?,test\nb,test\n")
    for criterion in ("ids", "split_file"):
        with pytest.raises(SigndataError, match="for a formula"):
            signdata.open(folder, **{criterion: path})


def test_a_file_of_ids_may_be_named_by_a_string(dataset, tmp_path):
    (path := tmp_path / "ids.txt").write_text("a\nf\n")
    assert signdata.open(dataset, ids=str(path)).ids == ["a", "f"]
    assert signdata.open(dataset, ids="a").ids == ["a"]
    assert signdata.open(dataset, ids=str(path)).selection.describe() == "ids=ids.txt"


def test_ids_are_never_saved_over_a_folder_or_a_data_sets_file(dataset):
    for path in (dataset, dataset / "index.parquet"):
        with pytest.raises(SigndataError, match="Name a file"):
            signdata.open(dataset).save_ids(path)
    assert len(signdata.open(dataset)) == 6
