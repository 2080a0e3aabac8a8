import shutil

import pytest

import signdata
from signdata.analysis.held_out import TrainingSamples
from signdata.schema import Clip
from tests.analysis.test_split import cut, recording
from tests.factories import make_dataset, make_keypoints, make_sample

TRAINED = [True] * 6 + [False] * 4


def write(folder, change=lambda n: {}, film=None):
    """All ten are test samples, as when the split file is forgotten."""
    shutil.rmtree(folder, ignore_errors=True)
    samples = [
        make_sample(n, **{"split": "test", "keypoints": None, **change(n)}) for n in range(10)
    ]
    clips = film and {each.id: [film(folder.parent, n)] for n, each in enumerate(samples)}
    return signdata.open(make_dataset(folder, samples, clips=clips))


def trained_on(corpus):
    return TrainingSamples.of(corpus.select(ids=corpus.ids[:6]))


def own_clip(folder, number):
    return Clip(recording(folder, f"clip{number}"))


def rewritten(number):
    return {"text": f"new {number}", "signer": "new", "glosses": []}


@pytest.mark.parametrize("film", [None, own_clip], ids=["no video", "video added"])
@pytest.mark.parametrize(
    ("place", "change"),
    [
        ("data", rewritten),
        ("moved", lambda n: {}),
        ("moved", lambda n: {"signer": "new", "text": f"Sentence {n}!"}),
        ("moved", lambda n: rewritten(n) if n < 2 else {}),
    ],
    ids=["updated", "moved", "signers renamed", "two corrected"],
)
def test_they_are_known_after_the_data_set_has_changed(tmp_path, place, change, film):
    trained = trained_on(write(tmp_path / "data"))
    assert trained.among(write(tmp_path / place, change, film)).tolist() == TRAINED


def test_a_run_of_0_2_0_knows_them_after_video_is_added(tmp_path):
    old = TrainingSamples(trained_on(write(tmp_path / "data")).hashes)
    assert old.among(write(tmp_path / "data", film=own_clip)).tolist() == TRAINED


def test_they_are_known_by_their_footage_under_other_ids(tmp_path):
    def moving(n):
        return {"keypoints": make_keypoints(seed=n)}

    for fields, film in [(moving, None), (lambda n: {}, own_clip)]:
        trained = trained_on(write(tmp_path / "data", fields, film))
        renamed = write(
            tmp_path / "b", lambda n, f=fields: f(n) | rewritten(n) | {"id": f"x{n}"}, film
        )
        assert trained.among(renamed).tolist() == TRAINED


@pytest.mark.parametrize(("shift", "known"), [(0, 6), (-4, 6), (-6, 7)])
def test_most_of_a_span_must_have_been_trained_on(tmp_path, shift, known):
    def spans(shift):
        return lambda folder, n: Clip(
            recording(folder, "talk"), 10 * n + 10 + shift, 10 * n + 20 + shift
        )

    trained = trained_on(write(tmp_path / "data", film=spans(0)))
    found = trained.among(write(tmp_path / "b", lambda n: {"id": f"x{n}"}, spans(shift))).tolist()
    assert found[1:] == [n < known for n in range(1, 10)] and found[0] == (shift > -5)


def test_other_data_with_the_same_ids_is_held_out(tmp_path):
    trained = trained_on(write(tmp_path / "data", film=own_clip))
    assert not trained.among(write(tmp_path / "other texts", rewritten)).any()
    filmed_again = write(
        tmp_path / "other signer",
        lambda n: {"signer": "new"},
        lambda folder, n: own_clip(folder, n + 100),
    )
    assert not trained.among(filmed_again).any()


@pytest.mark.parametrize(
    "earlier", [{"signer": None}, {"signer": "ANNA"}, {"text": "it rains"}, {"text": "It rains ."}]
)
def test_a_run_of_0_2_0_knows_them_after_a_usual_correction(tmp_path, earlier):
    now = {"signer": "Anna", "text": "It rains"}
    old = TrainingSamples(trained_on(write(tmp_path / "data", lambda n: now | earlier)).hashes)
    assert old.among(write(tmp_path / "data", lambda n: now)).tolist() == TRAINED


@pytest.mark.parametrize("change", [{}, {"text": "corrected"}, {"glosses": []}])
def test_they_are_known_after_their_video_is_encoded_anew(tmp_path, change):
    trained = trained_on(write(tmp_path / "data", lambda n: {"duration": 2.0}, own_clip))
    again = write(
        tmp_path / "b", lambda n: {"duration": 2.04, **change}, lambda at, n: own_clip(at, n + 100)
    )
    assert trained.among(again).tolist() == TRAINED


@pytest.mark.parametrize(("first", "known"), [(2, TRAINED), (38, [False] * 10)])
def test_most_of_a_span_of_keypoints_must_have_been_trained_on(tmp_path, first, known):
    trained = trained_on(write(tmp_path / "data", lambda n: cut(n, 0)))
    later = write(tmp_path / "b", lambda n: cut(n, first) | {"id": f"x{n}"})
    assert trained.among(later).tolist() == known
