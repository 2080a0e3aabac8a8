import gzip
import io
import os
import pickle
import random
import shutil
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest

import signdata
from signdata import SigndataError
from signdata.features import import_features
from signdata.features.signjoey import read_signjoey
from signdata.store import finish_video
from tests.factories import make_dataset, make_sample
from tests.features.filmed import filmed_dataset


@pytest.fixture
def dataset(tmp_path):
    return make_dataset(tmp_path / "set")


def array(number, width=6):
    return np.random.default_rng(number).normal(size=(3 + number, width)).astype(np.float32)


def npy_folder(folder, arrays):
    for name, values in arrays.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as file:
            np.save(file, values)
    return folder


def signjoey_bytes(tensors, protocol=4):
    entries = [{"name": f"train/{name}", "text": "so .", "sign": t} for name, t in tensors.items()]
    return gzip.compress(pickle.dumps(entries, protocol), 1)


def stored(dataset, sample):
    return signdata.open(dataset)[sample].features["mine"]


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_npy_files_by_id(dataset, tmp_path, cli, packing):
    arrays = {f"val/s{n:03}.npy": array(n) for n in range(1, 8)} | {"other.npy": array(1)}
    arrays["val/s001.npy"][0, 2] = np.nan
    arrays["val/s002.npy"] = np.asfortranarray(array(2)).astype(">f8")
    arrays["s000.NPY"] = array(0).reshape(3, 2, 3)
    source = npy_folder(tmp_path / "npy", arrays)
    if packing:
        source = shutil.make_archive(tmp_path / "packed", packing, source)
    outcome = cli("features", "import", dataset, source, "--name", "mine")
    assert outcome.status == 0
    assert "of 8 samples" in outcome.out
    assert "2 missing, such as s008" in outcome.out
    assert "1 surplus, such as other" in outcome.out
    for n in (0, 2, 7):
        assert np.array_equal(stored(dataset, f"s{n:03}"), array(n).astype(np.float16))
    assert np.argwhere(np.isnan(stored(dataset, "s001"))).tolist() == [[0, 2]]
    assert stored(dataset, "s009").shape == (0, 6)


def test_a_name_alone_does_not_make_a_signjoey_file(dataset, tmp_path):
    folder = npy_folder(tmp_path / "npy", {"s000.npy": array(0)})
    (folder / "ids.train").write_text("s000\n")
    archive = shutil.make_archive(tmp_path / "pami0_features", "gztar", folder)
    for name, source in {"loose": folder, "packed": archive}.items():
        assert import_features(dataset, [source], name).added == 1
    (folder / "phoenix14t.pami0.dev").write_text("<html>Not found</html>")
    with pytest.raises(SigndataError, match="Download it again"):
        import_features(dataset, [folder], "mine")


def test_ids_with_slashes_are_found_by_their_folders(tmp_path):
    import torch

    ids = ["clip", "day1/clip", "day2/clip"]
    dataset = make_dataset(tmp_path / "set", [make_sample(id=id) for id in ids])
    folder = npy_folder(tmp_path / "in", {"x/clip.npy": array(0), "x/day1/clip.npy": array(1)})
    (folder / "a.train").write_bytes(signjoey_bytes({"day2/clip": torch.from_numpy(array(2))}))
    assert import_features(dataset, [folder], "mine").problems == []
    assert [len(stored(dataset, id)) for id in ids] == [3, 4, 5]


def test_values_that_float16_would_spoil_are_kept_in_float32(dataset, tmp_path):
    small = npy_folder(tmp_path / "small", {"s000.npy": array(0)})
    large = npy_folder(tmp_path / "large", {"s009.npy": array(9) * 1e6})
    with pytest.raises(SigndataError, match=r"s009 holds .* Use --dtype float32"):
        import_features(dataset, [large], "mine", dtype="float16")
    assert import_features(dataset, [small], "mine").info.dtype == "float16"
    assert import_features(dataset, [large], "mine").info.dtype == "float32"
    assert np.array_equal(stored(dataset, "s009"), array(9) * 1e6)
    assert np.array_equal(stored(dataset, "s000"), array(0).astype(np.float16))


def test_imports_add_up_and_never_mix(dataset, tmp_path):
    first = npy_folder(tmp_path / "a", {"s000.npy": array(0)})
    import_features(dataset, [first], "mine")
    for arrays, message in [
        ({"s001.npy": array(1, 5)}, "width was 6 and is now 5"),
        ({"s000.npy": array(0) + 1}, "s000 has other values"),
        ({"x.npy": array(0)}, "The sources have x; the data set has s000"),
    ]:
        with pytest.raises(SigndataError, match=message):
            import_features(dataset, [npy_folder(tmp_path / message[:3], arrays)], "mine")
    summary = import_features(
        dataset, [first, npy_folder(tmp_path / "b", {"s001.npy": array(1)})], "mine"
    )
    assert (summary.added, summary.kept) == (1, 1)
    assert signdata.open(dataset).features("mine").frame_counts.tolist()[:3] == [3, 4, 0]


def test_a_namesake_in_a_folder_beneath_the_others_is_not_taken(dataset, tmp_path):
    arrays = {"train/s000.npy": array(0), "s001.npy": array(1), "train/old/s002.npy": array(2)}
    folder = npy_folder(tmp_path / "npy", arrays)
    summary = import_features(dataset, [folder], "mine")
    assert (summary.added, summary.problems[0][:2]) == (2, ("s002", "ambiguous"))
    assert import_features(dataset, [folder / "train/old"], "mine").added == 1
    by_signer = npy_folder(tmp_path / "signers", {f"p{n}/s00{n}.npy": array(n) for n in range(3)})
    assert import_features(dataset, [by_signer], "others").added == 3


def test_an_array_is_stale_once_its_video_changes_and_only_a_new_one_mends_it(tmp_path):
    dataset = filmed_dataset(tmp_path)
    folder = npy_folder(tmp_path / "npy", {f"s00{n}.npy": array(n) for n in range(8)})
    import_features(dataset, [folder], "mine")
    clips = dict(signdata.open(dataset).folder.video)
    finish_video(dataset, clips | {"s000": clips["s002"]})
    summary = import_features(dataset, [folder], "mine")
    assert (summary.kept, [p[:2] for p in summary.problems]) == (7, [("s000", "stale")])
    with pytest.raises(SigndataError, match="stale for s000"):
        stored(dataset, "s000")
    assert import_features(dataset, [npy_folder(folder, {"s000.npy": array(9)})], "mine").added == 1
    assert len(stored(dataset, "s000")) == 12


def test_bad_arrays_are_reported_and_the_rest_kept(dataset, tmp_path):
    arrays = {f"s{n:03}.npy": array(n) for n in range(6)} | {
        "again/s000.npy": array(0),
        "again/s001.npy": array(2),
        "s006.npy": array(6, 5),
        "s007.npy": np.array([[{}]], object),
        "s008.npy": array(8)[0],
        "s009.npy": array(9).astype(float) * 1e300,
    }
    folder = npy_folder(tmp_path / "npy", arrays)
    (folder / "s002.npy").write_bytes((folder / "s002.npy").read_bytes()[:-4])
    (folder / "s003.npy").write_bytes(b"")
    summary = import_features(dataset, [folder], "mine")
    details = {problem.id: problem.detail for problem in summary.problems}
    expected = {1: "different arrays", 2: "truncated", 3: "empty", 6: "5 wide", 7: "never loaded"}
    for number, words in (expected | {8: "not (frames, width)", 9: "beyond float32"}).items():
        assert words in details.pop(f"s{number:03}")
    assert (summary.added, details) == (3, {})


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_signjoey_files(dataset, tmp_path, protocol):
    import torch

    wide = torch.from_numpy(array(2, 1024))
    tensors = {"s000": wide, "s001": wide.T.contiguous().T[1:], "s002": wide.half(), "x": wide}
    (tmp_path / "in").mkdir()
    path = tmp_path / "in/phoenix14t.pami0.train"
    path.write_bytes(signjoey_bytes(tensors, protocol))
    summary = import_features(dataset, [path if protocol % 2 else path.parent], "mine")
    assert [problem.id for problem in summary.problems if problem.kind == "surplus"] == ["x"]
    for sample in ("s000", "s001", "s002"):
        assert np.array_equal(stored(dataset, sample), tensors[sample].half().numpy())


def test_signjoey_files_need_neither_torch_nor_their_size_in_memory(dataset, tmp_path):
    import torch

    data = signjoey_bytes({f"s{n:03}": torch.zeros(100, 1024) + n for n in range(60)})
    tracemalloc.start()
    entries = read_signjoey(io.BytesIO(data), "a", lambda values: values.max())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert entries[59] == ("train/s059", 59)
    assert peak < 60 * 100 * 1024 * 4 / 5
    (tmp_path / "a.train").write_bytes(data)
    script = (
        "import sys; from signdata.features import import_features; "
        "assert import_features(sys.argv[1], sys.argv[2:], 'mine').added == 10; "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, dataset, tmp_path / "a.train"], check=True)


@pytest.mark.parametrize("nested", [False, True])
def test_code_in_a_signjoey_file_is_not_run(dataset, tmp_path, nested):
    import torch

    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    class Storage:
        def __reduce__(self):
            return torch.storage._load_from_bytes, (pickle.dumps(Trap()),)

    (tmp_path / "a.pami0.dev").write_bytes(
        signjoey_bytes({"s000": Storage() if nested else Trap()})
    )
    with pytest.raises(SigndataError, match=r"asks for \w+\.mkdir"):
        import_features(dataset, [tmp_path / "a.pami0.dev"], "mine")
    assert not (tmp_path / "ran").exists()
    assert not (dataset / "features").exists()


def test_mutated_signjoey_files_give_no_traceback():
    import torch

    packed = signjoey_bytes({"a": torch.ones(2, 3), "b": torch.ones(4, 3)})
    for size in (0, 10, len(packed) // 2, len(packed) - 1):
        with pytest.raises(SigndataError, match="truncated"):
            read_signjoey(io.BytesIO(packed[:size]), "a", np.copy)
    data, chance, refused = gzip.decompress(packed), random.Random(0), 0
    for _ in range(1500):
        mutated = bytearray(data)
        mutated[chance.randrange(len(data))] = chance.randrange(256)
        try:
            read_signjoey(io.BytesIO(gzip.compress(mutated, 0)), "a", np.copy)
        except SigndataError:
            refused += 1
    assert refused > 500


def test_real_landmarks_keep_their_gaps(real_data, tmp_path):
    samples = [make_sample(id=f"dgs{n:04}", keypoints=None) for n in range(929)]
    dataset = make_dataset(tmp_path / "set", samples)
    summary = import_features(dataset, [real_data / "dgs_signs.zip"], "mine")
    assert (summary.added, summary.info.width, summary.problems) == (929, 86, [])
    with zipfile.ZipFile(real_data / "dgs_signs.zip") as archive:
        source = np.load(archive.open("dgs_signs/landmarks/dgs0928.npy"))
    assert np.isnan(source).any()
    np.testing.assert_allclose(stored(dataset, "dgs0928"), source, rtol=1e-3, atol=1e-6)
