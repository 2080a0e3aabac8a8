import pytest
import torch

from signdata import SigndataError
from signdata.translation import Translator, train
from tests.translation.task import tiny

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("parts", ["scratch", "pretrained"])
def test_cuda_graphs_train_as_plain_launches_do(task, teacher, mbart, tmp_path, parts):
    def losses(name, **machine):
        config = tiny(
            model={"decoder": mbart} if parts == "pretrained" else {},
            sem={"teacher": teacher, "noise": 0.0},
            training={"steps": 12, "validate_every": 4, "learning_rate": 1e-3, "accumulate": 2},
            machine={"precision": "float32", **machine},
        )
        history = train(task, tmp_path / name, config=config).history
        return [loss for entry in history for loss in entry.training_losses.values()]

    plain = losses("plain", cuda_graphs=False)
    assert losses("graphed", cuda_graphs=True, workers=2) == pytest.approx(plain, rel=2e-3)


def test_a_gpu_translates_as_a_cpu_does(trained, task):
    on_gpu, on_cpu = (Translator(trained, device=name).translate(task) for name in ("cuda", "cpu"))
    assert [each.text for each in on_gpu] == [each.text for each in on_cpu]


def test_a_replayed_graph_draws_new_dropout_masks_from_the_steps_seed(task, tmp_path):
    def losses(name):
        config = tiny(
            model={"dropout": 0.3},
            training={"steps": 6, "batch_size": 48, "validate_every": 1, "learning_rate": 1e-30},
            machine={"precision": "float32", "cuda_graphs": True},
        )
        history = train(task, tmp_path / name, system="gloss2text", config=config).history
        return [entry.training_losses["text"] for entry in history]

    graphed = losses("graphed")
    assert len({round(loss, 4) for loss in graphed}) == 6
    assert losses("again") == pytest.approx(graphed, rel=1e-5)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_the_second_gpu_trains_as_the_first_does(task, tmp_path):
    def losses(device):
        config = tiny(
            model={"dropout": 0.3},
            training={"steps": 6, "batch_size": 48, "validate_every": 1},
            machine={"precision": "float32", "device": device},
        )
        history = train(task, tmp_path / device, system="gloss2text", config=config).history
        return [entry.training_losses["text"] for entry in history]

    assert losses("cuda:0") == pytest.approx(losses("cuda:1"), rel=2e-3)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_gpu_named_by_its_number_trains_as_a_cpu_does(task, tmp_path, workers):
    def losses(device):
        config = tiny(
            input={"stretch": 0.2},
            training={"steps": 12, "validate_every": 4, "learning_rate": 1e-3},
            machine={"precision": "float32", "device": device, "workers": workers},
        )
        history = train(task, tmp_path / device, system="sign2text", config=config).history
        return [entry.training_losses["text"] for entry in history]

    assert losses("cuda:0") == pytest.approx(losses("cpu"), rel=2e-3)


def test_a_batch_too_large_for_the_card_gets_its_cure(task, tmp_path, small_card):
    config = tiny(model={"feed_forward": 1 << 18}, training={"batch_size": 48})
    small_card(1 << 30)
    with pytest.raises(SigndataError, match=r"ran out of memory.*batch_size"):
        train(task, tmp_path, system="sign2text", config=config)
