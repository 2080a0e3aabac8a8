import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import signdata
from signdata.errors import SigndataError, UsageError
from signdata.pose import Augmentation
from signdata.schema import Clip, Extent, Recording, StreamInfo, VideoInfo
from signdata.store import write_stream
from tests.factories import make_dataset, make_keypoints, make_sample

torch = pytest.importorskip("torch")

from signdata.loading import (  # noqa: E402
    Counts,
    FrameBatchSampler,
    GlossVocabulary,
    Item,
    SignDataset,
    collate,
    make_loader,
)

lengths = st.lists(st.integers(1, 120), min_size=1, max_size=150)


def features_of(sample_id):
    number = int(sample_id[1:])
    values = np.random.default_rng(number).normal(size=(2 * number, 6)).astype(np.float16)
    values[1::3] = 0  # real frames that look like padding
    return values if number else None


def with_features(folder, fps=25.0, width=6):
    samples = [make_sample(number) for number in range(9)] + [make_sample(9, text=None)]
    make_dataset(folder, samples)

    def lookup(sample_id):
        values = features_of(sample_id)
        return None if values is None else values[:, :width]

    write_stream(folder, "features", StreamInfo(name="toy", width=width, fps=fps), lookup)
    return signdata.open(folder)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return with_features(tmp_path_factory.mktemp("data"))


@given(lengths, st.integers(1, 600), st.none() | st.integers(1, 9), st.booleans())
def test_every_sample_comes_once_within_the_budget(lengths, budget, most, shuffle):
    sampler = FrameBatchSampler(lengths, budget, most, shuffle=shuffle)
    for epoch in (0, 1):
        sampler.set_epoch(epoch)
        batches = list(sampler)
        assert len(batches) == len(sampler)
        assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
        for batch in batches:
            assert len(batch) <= (most or budget)
            assert len(batch) == 1 or len(batch) * max(lengths[i] for i in batch) <= budget


@given(lengths, st.integers(2, 5))
def test_several_processes_see_the_batches_of_one(lengths, processes):
    shares = [
        list(FrameBatchSampler(lengths, 300, rank=rank, world_size=processes))
        for rank in range(processes)
    ]
    together = [batch for step in zip(*shares, strict=True) for batch in step if not batch.filler]
    assert together == list(FrameBatchSampler(lengths, 300))


def test_epochs_differ_resume_and_waste_little():
    lengths = np.random.default_rng(0).gamma(5, 25, 3000).astype(int) + 1

    def epoch(number, start=0, seed=0):
        sampler = FrameBatchSampler(lengths, 2000, seed=seed)
        sampler.set_epoch(number, start)
        return list(sampler)

    first = epoch(3)
    assert epoch(3, start=40) == first[40:]
    for other in (epoch(4), epoch(3, seed=1)):
        assert len({*map(frozenset, first)} & {*map(frozenset, other)}) < 0.02 * len(first)
    assert lengths.sum() / sum(len(batch) * lengths[batch].max() for batch in first) > 0.93


def test_a_batch_of_mixed_types_takes_the_widest():
    half, full = Item(0, np.ones((1, 1), np.float16)), Item(1, np.full((1, 1), 1e5, np.float32))
    assert collate([half, full], None).inputs.flatten().tolist() == [1, 1e5]
    assert collate([half, half], None).inputs.dtype == torch.float16


def test_batches_hold_the_stored_values_and_masks_from_lengths(corpus, caplog):
    data = SignDataset(corpus, "toy")
    assert data.counts == Counts(8, without_input=1, without_text=1, shortened=0, unknown_rate=0)
    assert "1 have no toy" in caplog.text and "1 have no text" in caplog.text
    state = torch.get_rng_state()
    for batch in make_loader(data, FrameBatchSampler(data.lengths, 50)):
        assert batch.inputs.dtype == torch.float32
        assert batch.mask.sum(1).tolist() == batch.lengths.tolist()
        assert not batch.inputs[~batch.mask].any()
        for inputs, mask, index in zip(batch.inputs, batch.mask, batch.indices, strict=True):
            assert_array_equal(inputs[mask], features_of(data.index["id"][int(index)].as_py()))
    assert torch.equal(state, torch.get_rng_state())
    assert np.shares_memory(data[0].values, corpus.features("toy")[1])


def test_corpora_are_brought_to_one_rate(corpus, tmp_path):
    fast, unknown = with_features(tmp_path / "a", fps=50.0), with_features(tmp_path / "b", fps=None)
    data = SignDataset([corpus, fast, unknown], "toy", fps=25, max_frames=12)
    stored = 2 * np.arange(1, 9)
    assert_array_equal(data.lengths, np.concatenate([stored, stored // 2, stored]).clip(max=12))
    assert [len(data[index].values) for index in range(len(data))] == data.lengths.tolist()
    assert (data.counts.shortened, data.counts.unknown_rate) == (4, 8)
    assert data.index["corpus"].to_pylist() == [0] * 8 + [1] * 8 + [2] * 8


def test_features_of_every_frame_have_their_videos_rate(tmp_path):
    (file := tmp_path / "video.mp4").touch()

    def clip(name, view, fps):
        return Clip(Recording(name, view, "file", (Extent(file),), VideoInfo(fps=fps)))

    rates = {"s001": 30.0, "s002": 60.0, "s003": 30.0, "s004": None}
    clips = {id: [clip(id, "front", 10.0), clip(id, "left", fps)] for id, fps in rates.items()}
    folder = make_dataset(tmp_path / "data", [make_sample(n) for n in range(5)], clips=clips)
    info = StreamInfo(name="toy", width=6, provenance={"view": "left"})
    write_stream(folder, "features", info, features_of)
    data = SignDataset(signdata.open(folder), "toy")
    assert (data.fps, data.lengths.tolist(), data.counts.unknown_rate) == (30, [2, 2, 6, 8], 1)


def test_raw_keypoints_are_the_stored_ones_and_of_one_kind(tmp_path):
    samples = [make_sample(0), make_sample(1, keypoints=make_keypoints(kind="3d"))]
    corpus = signdata.open(make_dataset(tmp_path, samples))
    data = SignDataset(corpus.select(keypoints="3d"), "keypoints", pipeline="raw")
    assert_array_equal(data[0].values, samples[1].keypoints.values.reshape(4, 411))
    with pytest.raises(UsageError, match="do not mix"):
        SignDataset(corpus, "keypoints", pipeline="raw")


def test_keypoints_follow_each_samples_rate(tmp_path):
    tracks = [make_keypoints(12, fps=fps) for fps in (30.0, 30.0, 60.0, None)] + [None]
    samples = [make_sample(number, keypoints=track) for number, track in enumerate(tracks)]
    data = SignDataset(signdata.open(make_dataset(tmp_path, samples)), "keypoints")
    assert (data.fps, data.counts.without_input, data.counts.unknown_rate) == (30, 1, 1)
    assert [data[n].values.shape for n in range(4)] == [(n, data.width) for n in (12, 12, 6, 12)]


def test_workers_and_resuming_do_not_change_augmentation(corpus):
    data = SignDataset(corpus, "keypoints", augment=Augmentation(mirror=0.5))
    sampler = FrameBatchSampler(data.lengths, 16)
    here, away = make_loader(data, sampler), make_loader(data, sampler, workers=1)
    away.multiprocessing_context = "spawn"

    def epoch(loader, number, start=0):
        sampler.set_epoch(number, start)
        return [(int(b.indices[0]), b.inputs[0, 0].nan_to_num().tolist()) for b in loader]

    assert epoch(away, 0) == epoch(here, 0)
    assert epoch(away, 1, start=2) == epoch(here, 1)[2:]
    frames = [{tuple(frame) for _, frame in epoch(here, number)} for number in (0, 1)]
    assert not frames[0] & frames[1]


def test_the_filler_mark_reaches_the_batch(corpus):
    data = SignDataset(corpus, "toy")
    sampler = FrameBatchSampler(data.lengths, 1000, rank=1, world_size=2)
    assert [batch.filler for batch in make_loader(data, sampler)] == [True]


def test_glosses(corpus):
    vocabulary = GlossVocabulary.build([["SIGN1", "<unk>"], ["SIGN0"]])
    data = SignDataset(corpus, "glosses", vocabulary=GlossVocabulary(vocabulary.glosses))
    (batch,) = make_loader(data, FrameBatchSampler(data.lengths, 100, shuffle=False))
    assert batch.inputs[:3, 0].tolist() == [3, 4, GlossVocabulary.UNKNOWN]
    assert vocabulary.decode([3, 0, 4]) == ["SIGN0", "SIGN1"]
    assert len(SignDataset(corpus, "glosses").vocabulary) == 12


def test_features_of_one_name_must_be_made_alike(corpus, tmp_path):
    other = make_dataset(tmp_path / "other")
    info = StreamInfo(name="toy", width=6, fps=25.0, provenance={"weights": "random"})
    write_stream(other, "features", info, lambda id: np.ones((3, 6)))
    with pytest.raises(SigndataError, match=r"not like those of .* weights was None"):
        SignDataset([corpus, signdata.open(other)], "toy")


def test_statistics(corpus):
    stored = np.concatenate([features_of(f"s{number}") for number in range(1, 9)]).astype(float)
    assert_allclose(SignDataset(corpus, "toy").statistics(), [stored.mean(0), stored.std(0)], 1e-5)


def test_refusals(corpus, tmp_path):
    with pytest.raises(UsageError, match="choose from toy, keypoints, glosses"):
        SignDataset(corpus, "i3d")
    with pytest.raises(SigndataError, match="1 have no toy"):
        SignDataset(corpus.select(ids=["s000"]), "toy")
    with pytest.raises(SigndataError, match="equally wide"):
        SignDataset([corpus, with_features(tmp_path, width=5)], "toy")


def test_held_out_samples_are_read_as_the_training_ones_are(tmp_path):
    rows = [("train", 30.0), ("train", 30.0), ("test", 60.0)]
    samples = [
        make_sample(number, split=split, keypoints=make_keypoints(12, fps=fps))
        for number, (split, fps) in enumerate(rows)
    ]
    test = signdata.open(make_dataset(tmp_path, samples), split="test")
    data = SignDataset(test, "keypoints")
    assert (data.fps, len(data[0].values)) == (30, 6)
    with pytest.raises(UsageError, match="vocabulary="):
        SignDataset(test, "glosses")


def test_raw_keypoints_of_two_kinds_do_not_mix_across_corpora(corpus, tmp_path):
    solid = make_dataset(tmp_path, [make_sample(keypoints=make_keypoints(kind="3d"))])
    with pytest.raises(UsageError, match="2D and 3D"):
        SignDataset([corpus, signdata.open(solid)], "keypoints", pipeline="raw")
