"""Inputs and labels of video whose rate varies, from frames that show their own number."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import signdata
from signdata.corpora import convert
from signdata.extraction import extract
from signdata.schema import Annotation, Clip, Part, Skeleton
from signdata.store import write_stream
from signdata.video import VideoError, recording_at
from signdata.video.probing import uneven_table
from tests.corpora.test_clock import numbered_pose, numbers
from tests.loading.test_video import ALONE, SIZE, FrameLabels, FrameNumber, SignDataset, one_clip
from tests.video.numbered import indices, write_video

TIMES = {
    "fast, then slow": [*range(0, 400, 20), *range(400, 2000, 80)],
    "a mean of 25": [*range(0, 600, 20), *range(600, 1800, 80), *range(1800, 2000, 40)],
    "random": np.cumsum([0, *np.random.default_rng(0).integers(10, 90, 45)]).tolist(),
}


class NumberedPoint(FrameNumber):
    name, width = "point", 3
    skeleton = Skeleton(name="one", parts=(Part(name="body", points=("nose",), edges=()),))

    def extract(self, frames, clip):
        return [[number, 1, 1] for (number,) in super().extract(frames, clip)]


@pytest.fixture(scope="module", params=[(t, s) for t in TIMES for s in ((None, None), (0.21, 1.5))])
def corpus(request, tmp_path_factory):
    """Each frame has its number as its label."""
    (name, (start, end)), folder = request.param, tmp_path_factory.mktemp("uneven")
    recording = recording_at(write_video(folder / "v.mp4", times=TIMES[name]))
    edges = np.array([*TIMES[name], 1000 * recording.info.duration]) / 1000
    edges = np.clip(edges, start or -np.inf, end or np.inf) - (start or 0)
    signs = [Annotation(start=a, end=b, label=f"{n}") for n, (a, b) in enumerate(pairwise(edges))]
    tiers = {"right": [sign for sign in signs if sign.end > sign.start]}
    path = one_clip(folder, Clip(recording, start, end), tiers=tiers).path
    extract(path, FrameNumber(8), "sparse", engine=ALONE)
    extract(path, FrameNumber(None), "every", engine=ALONE)
    extract(path, NumberedPoint(None), engine=ALONE)
    return signdata.open(path)


def shown(corpus, names, **pace):
    """The frames that each input shows, and those that the labels are of."""
    labels = FrameLabels(corpus, "right")
    data = SignDataset(corpus, names, size=SIZE, pipeline="raw", targets={"signs": labels}, **pace)
    item = data[0]
    found = [indices(v) if name == "video" else v[:, 0].tolist() for name, v in item.values.items()]
    return [*found, list(map(int, labels.vocabulary.decode(item.targets["signs"].values)))]


@pytest.mark.parametrize("features", ["sparse", "every"])
@pytest.mark.parametrize("pace", [{"fps": 8}, {"fps": 3}, {"frames": 4}])
def test_features_meet_the_frames_that_they_were_made_from(corpus, features, pace):
    for names in ([features, "video"], ["video", features]):
        first, second, labels = shown(corpus, names, **pace)
        assert first == second == labels


def test_a_track_meets_the_frames_that_it_was_made_from(corpus):
    for names in (["point", "video"], ["video", "point"]):
        first, second, labels = shown(corpus, names)
        assert first == second == labels


def test_a_rate_gives_as_many_rows_as_the_span_has_time_for(corpus):
    seconds = corpus.clips(0)["front"].duration
    assert SignDataset(corpus, "every", fps=10).lengths[0] == pytest.approx(10 * seconds, abs=1)


PACES = [{}, {"fps": 10}, {"fps": 60}, {"frames": 7}, {"max_frames": 9}]


def on_screen(times, clip, count):
    """At the middle of each of so many equal steps; before its first frame, that one."""
    start, times = clip.start or 0, np.array(times) / 1000
    middles = start + (np.arange(count) + 0.5) * clip.duration / count
    frames = times.searchsorted(middles + 1e-6) - 1
    return np.maximum(frames, times.searchsorted(start)).tolist()


def copy_without_times(path):
    features = signdata.open(path).features("number")
    info = features.info.model_copy(update={"name": "unrecorded"})
    write_stream(path, "features", info, lambda _: features[0])


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
@pytest.mark.parametrize("span", [(None, None), (0.21, 1.5)])
def test_features_alone_are_evenly_timed_even_without_their_video(tmp_path, times, span):
    clip = Clip(recording_at(video := write_video(tmp_path / "v.mp4", times=times)), *span)
    extract(path := one_clip(tmp_path, clip).path, FrameNumber(None), engine=ALONE)
    copy_without_times(path)

    def check(name):
        for pace in PACES:
            data = SignDataset(signdata.open(path), name, **pace)
            assert data[0].values[:, 0].tolist() == on_screen(times, clip, data.lengths[0])

    check("unrecorded")
    video.unlink()
    check("number")


def test_features_with_no_record_of_their_times_need_the_video_only_to_be_aligned(tmp_path):
    video = write_video(tmp_path / "v.mp4", times=TIMES["random"][:20])
    path = one_clip(tmp_path, Clip(recording_at(video))).path
    extract(path, FrameNumber(None), engine=ALONE)
    copy_without_times(path)
    video.unlink()
    corpus = signdata.open(path)
    assert SignDataset(corpus, "unrecorded")[0].values[:, 0].tolist() == [*range(20)]
    with pytest.raises(VideoError, match=r"is missing.*frame rate may vary"):
        SignDataset(corpus, ["unrecorded", "number"])[0]


@pytest.mark.parametrize("times", TIMES.values(), ids=TIMES)
def test_converted_keypoints_alone_are_evenly_timed(tmp_path, times):
    (source := tmp_path / "source").mkdir()
    write_video(source / "v.mp4", times=times)
    (source / "v.pose").write_bytes(numbered_pose(range(len(times)), 25))
    (source / "samples.csv").write_text("id,text,video,start,end\na,x,v,,\nb,y,v,0.21,1.5")
    convert("custom", source, tmp_path / "out", engine=ALONE)
    corpus = signdata.open(tmp_path / "out")
    for pace in PACES:
        data = SignDataset(corpus, "keypoints", pipeline="raw", **pace)
        for row, length in enumerate(data.lengths):
            wanted = on_screen(times, corpus.clips(row)["front"], length)
            assert numbers(data[row].values) == wanted


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_probing_tells_whether_the_rate_is_steady(tmp_path, suffix):
    for number, times in enumerate([None, *TIMES.values()]):
        recording = recording_at(write_video(tmp_path / f"{number}.{suffix}", fps=30, times=times))
        assert recording.info.steady is (times is None) is (uneven_table(recording) is None)


def test_keypoints_of_steady_video_need_no_video_whatever_its_rate(tmp_path):
    (source := tmp_path / "source").mkdir()
    video = write_video(source / "v.mp4", frames=30, fps=Fraction(179, 6))
    (source / "v.pose").write_bytes(numbered_pose(range(30), 179 / 6))
    (source / "samples.csv").write_text("id,text\nv,x")
    convert("custom", source, tmp_path / "out", engine=ALONE)
    video.unlink()
    corpus = signdata.open(tmp_path / "out")
    assert numbers(SignDataset(corpus, "keypoints", pipeline="raw")[0].values) == [*range(30)]
    # Looking up one clip holds those of all samples, in every worker.
    assert "_clip_rows" not in vars(corpus.folder.video)
    assert corpus.clips(0)["front"].recording.info.steady
