import numpy as np
import pytest
import torch

from signdata.features import FeatureSettings
from tests.features.filmed import cosines
from tests.features.test_backends import embed, torch_backend
from tests.video.numbered import picture

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(scope="module")
def frames():
    """Each with its features from a CPU."""
    pixels = np.stack([picture(7 * number, 224, 224) for number in range(12)])
    chosen = np.random.default_rng(0).integers(12, size=700)
    return pixels[chosen], embed(torch_backend(FeatureSettings()), pixels)[chosen]


@needs_gpu
def test_two_batches_under_way_keep_their_own_frames(frames, caplog):
    (pixels, wanted), pending, features = frames, [], []
    backend = torch_backend(FeatureSettings(), "cuda:0")
    for part in np.array_split(pixels, 7):
        pending.append(backend.submit(list(part)))
        if len(pending) == 2:
            features.append(pending.pop(0)())
    assert cosines(np.concatenate([*features, pending[0]()]), wanted).min() >= 0.999
    assert "float32" not in caplog.text


@needs_gpu
def test_a_small_card_takes_a_batch_in_parts(frames, small_card):
    pixels, wanted = frames
    small_card(600 << 20)
    backend = torch_backend(FeatureSettings(), "cuda:0")
    assert cosines(embed(backend, pixels), wanted).min() >= 0.999
    assert len(backend._input) < backend.batch_size
