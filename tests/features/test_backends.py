import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import signdata
from signdata import SigndataError
from signdata.errors import UsageError
from signdata.extraction.decoding import DecoderProcess, Decoders, Framing, LastFrame
from signdata.extraction.features import gpus, networks
from signdata.extraction.features.featurizer import TimmExtractor, open_backend, recipe_for
from signdata.extraction.pipeline import PlannedClip, describe, plan_passes, plan_tasks
from signdata.features import FeatureSettings, Featurizer, Runtime
from signdata.schema import StreamInfo
from signdata.video import read_frames
from tests.features.filmed import TINY, cosines, filmed_dataset, plain_features, tiny_model
from tests.video.numbered import clip_of, picture, write_video

FRAMING = Framing(None, None, (32, 32))


def torch_backend(settings=TINY, device="cpu", **options):
    from signdata.extraction.features.torch_backend import TorchBackend

    network = recipe_for(settings).network
    return TorchBackend(network, networks.weights_file(network), device, **options)


def run(backend, passes, processes=0):
    extractor = TimmExtractor(recipe_for(TINY), Runtime("cpu"))
    extractor.use(Decoders(processes), backend)
    return list(extractor.extract_passes(passes))


def embed(backend, pixels):
    parts = np.array_split(pixels, -(-len(pixels) // backend.batch_size))
    return np.concatenate([backend.submit(list(part))() for part in parts])


@pytest.fixture(scope="module")
def b0():
    import timm

    try:
        return timm.create_model("efficientnet_b0.ra_in1k", pretrained=True, num_classes=0)
    except OSError as error:
        pytest.skip(f"the pretrained weights cannot be downloaded: {error}")


def assert_agreement(b0, pixels):
    network = recipe_for(FeatureSettings()).network
    assert (network.model, network.width, network.size) == ("efficientnet_b0.ra_in1k", 1280, 224)
    backends = [open_backend(network, Runtime("cpu")), torch_backend(FeatureSettings())]
    if gpus.count():
        backends.append(open_backend(network, Runtime("cuda")))
    plain = plain_features(b0, pixels)
    for backend in backends:
        assert cosines(embed(backend, pixels).astype(np.float16), plain).min() >= 0.999


def test_back_ends_agree_with_timm_on_the_real_weights(b0):
    noise = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
    assert_agreement(b0, np.stack([picture(5, 224, 224), picture(900, 224, 224), noise]))


def test_back_ends_agree_with_timm_on_real_frames(b0, real_data):
    paths = [*real_data.glob("how2sign/**/raw_videos/*_1-*.mp4"), *real_data.glob("videos/*")]
    paths += real_data.glob("phoenix2014t/**/fullFrame*/test/*")
    assert len(paths) == 4
    frames = [read_frames(clip_of(path, fps=25), fps=1, size=(224, 224)) for path in paths]
    assert_agreement(b0, np.concatenate(frames))


@pytest.mark.parametrize("batch_size", [1, 7, 1000])
def test_the_gpu_pipeline_on_a_cpu(tmp_path, batch_size):
    corpus = signdata.open(filmed_dataset(tmp_path))
    groups = {}
    for sample in corpus:
        for clip in sample.clips.values():
            groups.setdefault(clip.recording.name, {})[sample.id] = clip
    outcomes = run(torch_backend(batch_size=batch_size), list(groups.values()), processes=2)
    assert sorted(outcome.id for outcome in outcomes) == corpus.ids[:7]
    model = tiny_model()
    for sample, features, *_ in outcomes:
        plain = plain_features(model, read_frames(corpus[sample].clips["front"], size=(32, 32)))
        np.testing.assert_allclose(features, plain, rtol=2e-3, atol=1e-3)


def test_a_decoder_that_dies_costs_one_video(tmp_path):
    clip = clip_of(write_video(tmp_path / "a.mp4", 400))
    decoder = DecoderProcess()
    events = decoder({"a": clip}, Framing(None, None, (224, 224)))
    next(events)
    os.kill(decoder.child.process.pid, signal.SIGKILL)
    assert "SIGKILL" in list(events)[-1].problem
    assert list(decoder({"b": clip}, FRAMING))[-1] == LastFrame("b")
    decoder.child.close()


def checkpoint(path, scale=1.0):
    import torch

    state = tiny_model().state_dict()
    state["bn2.weight"] = state["bn2.weight"] * scale
    state |= {"classifier.weight": torch.zeros(7, 256), "classifier.bias": torch.zeros(7)}
    torch.save({"state_dict": {f"module.{name}": value for name, value in state.items()}}, path)
    return replace(TINY, weights=path)


def test_a_model_that_overflows_half_precision_runs_in_full_and_is_not_stored(tmp_path, caplog):
    backend = torch_backend(checkpoint(tmp_path / "loud.pth", 1e7), half=True)
    assert np.isfinite(embed(backend, np.stack([picture(1, 32, 32)]))).all()
    assert "runs in float32" in caplog.text
    clip = clip_of(write_video(tmp_path / "a.mp4", 2))
    ((_, features, problem, _),) = run(backend, [{"a": clip}])
    assert features is None
    assert "too large for float16" in problem


def test_local_weights_are_known_by_content(tmp_path, monkeypatch):
    first = recipe_for(checkpoint(tmp_path / "a.pth", 2.0))
    same, other = checkpoint(tmp_path / "b.pth", 2.0), checkpoint(tmp_path / "c.pth", 3.0)
    assert first == recipe_for(same) != recipe_for(other)
    info = describe(TimmExtractor(first, Runtime()))
    monkeypatch.setenv("SIGNDATA_CACHE", str(tmp_path / "elsewhere"))
    with pytest.raises(SigndataError, match="Give that file"):
        Featurizer(info)
    with pytest.raises(SigndataError, match="Give the original file"):
        Featurizer(info, other.weights)
    assert networks.fetch(first.network, same.weights).exists()


def test_a_model_may_be_named_as_on_the_hub():
    assert recipe_for(replace(TINY, model=f"timm/{TINY.model}")) == recipe_for(TINY)


def test_weights_given_beside_settings_are_used(tmp_path):
    with pytest.raises(SigndataError, match=r"absent\.pth are not a file"):
        Featurizer(TINY, tmp_path / "absent.pth")


def test_a_failed_export_is_told_in_later_runs_and_lack_of_memory_is_not_kept(
    tmp_path, monkeypatch, caplog
):
    causes = [NotImplementedError(), MemoryError()]

    def fail(*_, **__):
        raise RuntimeError("Failed to export the model") from causes.pop()

    monkeypatch.setenv("SIGNDATA_CACHE", str(tmp_path))
    monkeypatch.setattr("torch.onnx.export", fail)
    network = recipe_for(TINY).network
    with pytest.raises(SigndataError, match="Memory ran out"):
        networks.exported(network)
    for _ in range(2):
        assert networks.exported(network) is None
        networks._warn_once_of.cache_clear()  # as in a new process
    assert caplog.text.count("delete it to try again") == 2


def test_unusable_models_are_explained(tmp_path):
    import torch

    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(SigndataError, match="never run"):
        recipe_for(replace(TINY, weights=tmp_path / "trap.pth"))
    assert not (tmp_path / "ran").exists()
    with pytest.raises(SigndataError, match="does not fit test_resnet"):
        recipe_for(replace(checkpoint(tmp_path / "a.pth"), model="test_resnet"))
    with pytest.raises(UsageError, match="Similar names: efficientnet_b0"):
        recipe_for(FeatureSettings("efficientnet-b0"))
    with pytest.raises(SigndataError, match="made outside signdata"):
        Featurizer(StreamInfo(name="i3d", width=4, provenance={"method": "imported"}))


def test_workers_take_different_gpus_whatever_they_are_numbered(tmp_path):
    script = (
        "import sys; from signdata.extraction.features import gpus; cards = sys.argv[1]; "
        "gpus._uuid = cards.__getitem__; print(cards[gpus.claim(len(cards))], flush=True); input()"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers, taken = [], ""
    for visible in ("ab", "cd", "ab", "cd", "e", "ef", "ba"):
        command = [sys.executable, "-c", script, visible]
        workers.append(subprocess.Popen(command, env=environment, **pipes))
        taken += workers[-1].stdout.readline().strip()
    for worker in workers:
        worker.communicate("\n")
    assert taken == "acbdefb"


def test_a_plan_serves_each_clip_once_and_cuts_only_between_sentences():
    long = [
        PlannedClip(f"l{n}", n, "long", 10 * n, 10 * n + 10 + 5 * (n % 2 == 0), 300)
        for n in range(60)
    ]
    short = [PlannedClip(f"s{n}", n, f"short{n}", 0, 4, 100) for n in range(50)]
    assert len(plan_passes(long + short, 1)) == 51
    passes = plan_passes(long + short, 4)
    assert len(passes) > 55
    assert all(clips[0].position % 2 == 0 for clips in passes if clips[0].recording == "long")
    tasks = list(plan_tasks(passes, 4, 4000))
    assert sorted(clip for task in tasks for clips in task for clip in clips) == sorted(
        long + short
    )
    assert len(tasks[-1]) == 1
