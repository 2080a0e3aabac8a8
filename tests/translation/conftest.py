import pytest
import torch

from tests.translation.task import WORDS, tiny, write_task

_WORDS = sorted({word for slots in WORDS.values() for word in " ".join(slots).split()} - {"{}"})


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Networks this small only lose by more, and tests may run side by side."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def task(tmp_path_factory):
    return write_task(tmp_path_factory.mktemp("data") / "english", keypoints=True)


@pytest.fixture(scope="session")
def german(tmp_path_factory):
    return write_task(tmp_path_factory.mktemp("data") / "german", language="de")


@pytest.fixture(scope="session")
def trained(task, tmp_path_factory):
    from signdata.translation import train

    return train(task, tmp_path_factory.mktemp("runs") / "run", system="sign2text", config=tiny())


@pytest.fixture(scope="session")
def teacher(tmp_path_factory):
    """A tiny BERT with random weights, which still tells the task's sentences apart."""
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("teacher")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_WORDS]
    numbers = {token: number for number, token in enumerate(tokens)}
    BertTokenizer(numbers, strip_accents=False).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 48}
    BertModel(BertConfig(vocab_size=len(tokens), hidden_size=24, **shape)).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def mbart(tmp_path_factory):
    """mBART's architecture, tokeniser and 25 language codes, with random weights."""
    from transformers import MBartConfig, MBartForConditionalGeneration, MBartTokenizer

    folder = tmp_path_factory.mktemp("mbart")
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *(f"▁{word}" for word in _WORDS)]
    tokenizer = MBartTokenizer(vocab=[(piece, -1.0) for piece in pieces])
    tokenizer.save_pretrained(folder)
    shape = {
        f"{side}_{name}": value
        for side in ("encoder", "decoder")
        for name, value in {"layers": 1, "attention_heads": 2, "ffn_dim": 64}.items()
    }
    config = MBartConfig(vocab_size=len(tokenizer), d_model=48, init_std=0.15, dropout=0.0, **shape)
    torch.manual_seed(0)
    MBartForConditionalGeneration(config).save_pretrained(folder)
    return str(folder)
