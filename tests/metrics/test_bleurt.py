import json
import shutil

import pytest

from signdata.errors import SigndataError
from signdata.metrics import Scorer
from tests.metrics.bleurt_reference import FOLDER, PAIRS

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")

EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def row_scores(folder, hypotheses, references):
    tally = Scorer(("bleurt",), bleurt=str(folder)).tally(hypotheses, references)
    return tally.statistics["bleurt"][:, 0].tolist()


def test_scores_equal_those_of_bleurt_pytorch():
    assert len({round(score, 3) for score in EXPECTED}) == len(PAIRS)
    assert row_scores(FOLDER, *zip(*PAIRS, strict=True)) == pytest.approx(EXPECTED, abs=1e-5)


def test_the_best_reference_counts():
    apart = row_scores(FOLDER, ["rain"] * 2, ["snow tonight", "the north"])
    assert row_scores(FOLDER, ["rain"], [["snow tonight", "the north"]]) == pytest.approx(
        [max(apart)]
    )


def test_pickled_weights_load_only_as_tensors(tmp_path):
    folder = shutil.copytree(FOLDER, tmp_path / "bleurt")
    torch.save(safetensors.load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    assert row_scores(folder, *zip(*PAIRS, strict=True)) == pytest.approx(EXPECTED, abs=1e-5)

    torch.save({"weight": tmp_path}, folder / "pytorch_model.bin")
    with pytest.raises(SigndataError, match="not a BLEURT-20 checkpoint"):
        row_scores(folder, ["a"], ["a"])
