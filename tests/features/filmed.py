"""A small data set with video, and the plainest way to get its features."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from signdata.extraction.features import networks
from signdata.features import FeatureSettings, Runtime, extract_features
from signdata.jobs import Engine
from signdata.schema import Clip
from signdata.video import read_frames, recording_at
from tests.factories import make_dataset, make_sample
from tests.video.numbered import write_folder, write_video

TINY = FeatureSettings(model="test_efficientnet", weights="random", size=32)
TINY_OPTIONS = ["--model", TINY.model, "--weights", "random", "--size", 32, "--device", "cpu"]


def filmed_dataset(folder):
    """Four spans of one recording, across splits; two files; a folder; and s007 with no video."""
    videos = folder / "videos"
    videos.mkdir()
    long = recording_at(write_video(videos / "long.mp4", 200))
    clips = [
        Clip(long, 4.0, 6.0),
        Clip(recording_at(write_video(videos / "-a.mp4", 70, first=300))),
        Clip(long, 0.4, 1.0),
        Clip(recording_at(write_folder(videos / "frames", 9, first=500), 25)),
        Clip(long, 0.8, 4.4),
        Clip(recording_at(write_video(videos / "b.mkv", 80, 50, first=600))),
        Clip(long, 7.0, 9.0),
    ]
    splits = ["train"] * 4 + ["validation"] * 2 + ["test"] * 2
    samples = [make_sample(number, split=split) for number, split in enumerate(splits)]
    return make_dataset(
        folder / "set", samples, clips={f"s{n:03}": [c] for n, c in enumerate(clips)}
    )


def extract(dataset, selection=None, engine=None, name="tiny", **settings):
    engine = engine or Engine(workers=1)
    return extract_features(
        dataset, replace(TINY, **settings), name, selection, engine, Runtime("cpu")
    )


@contextmanager
def two_threads_on_dask():
    with pytest.importorskip("distributed").LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        yield Engine(scheduler=cluster.scheduler_address)


def plain_features(model, pixels):
    import torch

    mean, std = (np.float32(model.pretrained_cfg[key]) for key in ("mean", "std"))
    images = torch.from_numpy((pixels / np.float32(255) - mean) / std).permute(0, 3, 1, 2)
    with torch.no_grad():
        return torch.cat([model.eval()(part.contiguous()) for part in images.split(8)]).numpy()


def tiny_model():
    import timm
    from safetensors.torch import load_file

    network = networks.resolve(TINY.model, TINY.weights, TINY.size)
    model = timm.create_model(TINY.model, num_classes=0)
    model.load_state_dict(load_file(networks.weights_file(network)))
    return model


def assert_right(corpus, name="tiny", fps=None, crop=None):
    """Closely enough to tell each frame from its neighbours."""
    model = tiny_model()
    for sample in corpus:
        if not sample.clips:
            assert len(sample.features[name]) == 0
            continue
        plain = plain_features(model, read_frames(sample.clips["front"], fps, crop, (32, 32)))
        np.testing.assert_allclose(sample.features[name], plain, rtol=2e-3, atol=1e-3)
        assert np.abs(plain[0] - plain[-1]).max() > 0.05


def cosines(ours, theirs):
    ours = ours.astype(np.float32)
    return (ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
