"""What we rely on when transformers loads a model as its authors published it."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import sentencepiece
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, normalizers

from signdata.translation.network.pretrained import PretrainedDecoder
from signdata.translation.vocabulary import PretrainedVocabulary


@pytest.fixture
def published(mbart, tmp_path):
    """Like mBART-25's repository: a `.bin` file, and a configuration that says nothing of ties."""
    folder = shutil.copytree(mbart, tmp_path / "hub/some/mbart/resolve/main")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    config = json.loads((folder / "config.json").read_text())
    config.pop("tie_word_embeddings", None)
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def test_mbarts_embeddings_are_its_output_layer(published):
    decoder = PretrainedDecoder(str(published))
    assert decoder.model.lm_head.weight is decoder.embedding.weight


def test_mbart_keeps_its_normaliser(published):
    from transformers.convert_slow_tokenizer import import_protobuf

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a"]), model_writer=model, model_type="char", minloglevel=2
    )
    rules = import_protobuf().ModelProto.FromString(model.getvalue()).normalizer_spec
    tokenizer = Tokenizer.from_file(str(published / "tokenizer.json"))
    tokenizer.normalizer = normalizers.Precompiled(rules.precompiled_charsmap)
    tokenizer.save(str(published / "tokenizer.json"))

    vocabulary = PretrainedVocabulary.of(str(published), ["de"])
    assert vocabulary.target("\uff44er hund", "de") == vocabulary.target("der hund", "de")


class Hub(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha256(self.path.encode()).hexdigest())
        self.send_header("X-Error-Code", "EntryNotFound")  # read only with a 404
        super().end_headers()


LOAD = """
import os
from transformers import modeling_utils
from signdata.translation.network.pretrained import PretrainedDecoder

modeling_utils.auto_conversion = lambda *_, **__: print("converted")
print(PretrainedDecoder("some/mbart").width, "DISABLE_SAFETENSORS_CONVERSION" in os.environ)
"""


def test_a_bin_file_is_not_converted_and_downloaded_again(published, tmp_path):
    own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    own.pop("DISABLE_SAFETENSORS_CONVERSION", None)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Hub, directory=tmp_path / "hub")) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        own |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "NO_PROXY": "127.0.0.1"}
        own |= {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_DISABLE_TELEMETRY": "1"}
        done = subprocess.run([sys.executable, "-c", LOAD], env=own, capture_output=True, text=True)
        hub.shutdown()
    assert done.stdout.split() == ["48", "False"], done.stderr
