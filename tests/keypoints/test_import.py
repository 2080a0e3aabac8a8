import json
import shutil
import tarfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import signdata
from signdata.errors import SigndataError
from signdata.formats.pose import pose_bytes
from signdata.keypoints import import_keypoints
from signdata.loading import SignDataset
from signdata.schema import Clip
from signdata.schema.openpose import OPENPOSE_SLICES
from signdata.store.streams import StaleError
from signdata.video import recording_at
from tests.factories import make_dataset, make_keypoints, make_sample
from tests.video.numbered import indices, write_video

TALK, SOLO = make_keypoints(50, seed=1), make_keypoints(20, seed=2)


@pytest.fixture
def filmed(tmp_path):
    """Two spans of `talk`, all of `solo`, and a sample of 0.4 s with no video."""
    talk = recording_at(write_video(tmp_path / "talk.mp4", 50))
    solo = recording_at(write_video(tmp_path / "solo.mp4", 20))
    clips = {"s000": [Clip(talk, 0.4, 1.0)], "s001": [Clip(talk, 1.2, 2.0)], "s002": [Clip(solo)]}
    samples = [make_sample(number, keypoints=None) for number in range(3)]
    samples.append(make_sample(3, keypoints=None, duration=0.4))
    return make_dataset(tmp_path / "set", samples, clips=clips)


def frames(keypoints, start, end):
    return keypoints.replace(values=keypoints.values[start:end])


def write(folder, **files):
    for name, keypoints in files.items():
        (path := folder / f"{name}.pose").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pose_bytes(keypoints))
    return folder


def kinds(summary):
    return {problem.id: problem.kind for problem in summary.problems}


def test_files_are_put_on_their_samples_clocks(filmed, tmp_path, cli):
    files = write(tmp_path / "in", s000=TALK, s001=frames(TALK, 30, 50), s003=frames(SOLO, 0, 10))
    write(files, **{"solo.mp4": SOLO, "stranger": SOLO})
    outcome = cli("keypoints", "import", filmed, files, "--name", "theirs")
    assert "of 4 samples" in outcome.out and "1 surplus, such as stranger" in outcome.out
    assert cli("filter", filmed, "-o", tmp_path / "copy", "--split", "train").status == 0
    track = signdata.open(tmp_path / "copy").track()
    for position, values in enumerate([TALK.values[10:25], TALK.values[30:], SOLO.values]):
        assert_array_equal(track[position].values, values)
    size = signdata.open(filmed).clips(0)["front"].recording.info
    assert (track[0].fps, track[0].width, track[0].height) == (25, size.width, size.height)
    assert (track[3].frames, track[3].fps, track[3].width) == (10, 25, None)


def test_a_recordings_file_serves_all_its_samples_and_imports_add_up(filmed, tmp_path):
    first = import_keypoints(filmed, [write(tmp_path / "a", talk=TALK)], "theirs")
    assert (first.added, kinds(first)) == (2, {"s002": "missing", "s003": "missing"})
    second = import_keypoints(filmed, [write(tmp_path / "b", s002=SOLO, talk=TALK)], "theirs")
    assert (second.added, second.kept) == (1, 2)
    assert_array_equal(signdata.open(filmed)["s001"].keypoints.values, TALK.values[30:])
    with pytest.raises(SigndataError, match="s002 has other keypoints"):
        import_keypoints(filmed, [write(tmp_path / "c", s002=frames(TALK, 0, 20))], "theirs")
    with pytest.raises(SigndataError, match="other points"):
        import_keypoints(filmed, [write(tmp_path / "d", s003=reordered(SOLO))], "theirs")


def reordered(keypoints):
    skeleton = keypoints.skeleton.model_copy(update={"parts": keypoints.skeleton.parts[::-1]})
    return frames(keypoints, 0, 10).replace(skeleton=skeleton)


def test_nothing_is_joined_by_guess(filmed, tmp_path):
    files = write(tmp_path / "in", s000=frames(TALK, 0, 35), s002=SOLO, s003=SOLO, S001=TALK)
    write(files / "a", s001=TALK)
    write(files / "b", s001=make_keypoints(50, seed=3))
    summary = import_keypoints(filmed, [files], "theirs")
    expected = {"s000": "unfit", "s001": "duplicate", "s003": "unfit", "S001": "surplus"}
    assert (summary.added, kinds(summary)) == (1, expected)

    (write(tmp_path / "bad", s000=TALK) / "s000.pose").write_bytes(pose_bytes(TALK)[:5000])
    for folder, cause in [
        (tmp_path / "bad", "s000.pose is not a whole"),
        (write(tmp_path / "short", talk=frames(TALK, 10, 25)), "lasts 0.60 s"),
        (write(tmp_path / "alien", other=TALK), "The sources have other; the data set has s000"),
    ]:
        with pytest.raises(SigndataError, match=cause):
            import_keypoints(filmed, [folder], "more")
    assert signdata.open(filmed).track_names == ["theirs"]


def test_openpose_frames_in_any_order(filmed, tmp_path):
    files = []
    for folder, name, keypoints in [("json/s002", "s002", SOLO), ("json", "talk", TALK)]:
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for number, frame in enumerate(keypoints.values):
            person = {
                f"{prefix}_keypoints_2d": frame[part].ravel().tolist()
                for prefix, part in OPENPOSE_SLICES.items()
            }
            files.append(tmp_path / folder / f"{name}_{number:012}_keypoints.json")
            files[-1].write_text(json.dumps({"people": [person]}))
    del files[5]
    with tarfile.open(tmp_path / "frames.tar", "w") as archive:
        for file in np.random.default_rng(0).permutation(files):
            archive.add(file, file.relative_to(tmp_path))
    shutil.rmtree(tmp_path / "json")
    import_keypoints(filmed, [tmp_path / "frames.tar"], "openpose")
    track = signdata.open(filmed).track()
    assert_array_equal(track[0].values, TALK.values[10:25])
    assert np.isnan(track[2].values[5]).all() and track[2].fps == 25
    assert_array_equal(track[2].values[6:], SOLO.values[6:])


def test_an_export_comes_back_whatever_the_ids(tmp_path, cli):
    samples = [make_sample(number, id=id) for number, id in enumerate(["Süd 1", "a/b", "A/B"])]
    data = make_dataset(tmp_path / "set", samples)
    assert cli("export", "pose", data, "-o", tmp_path / "out").status == 0
    assert not import_keypoints(data, [tmp_path / "out"], "again").problems
    assert [sample.track("again") for sample in signdata.open(data)] == [
        sample.keypoints for sample in samples
    ]


def test_a_stale_row_takes_only_new_keypoints(tmp_path, cli):
    (source := tmp_path / "source").mkdir()
    (source / "samples.csv").write_text("id,text,video\nsolo,Hello,solo.mp4\n")
    for first, options in [(0, ()), (300, ("--update",))]:
        write_video(source / "solo.mp4", 20, first=first)
        assert cli("convert", "custom", source, "-o", tmp_path / "set", *options).status == 0
        outcome = cli(
            "keypoints",
            "import",
            tmp_path / "set",
            write(tmp_path / "in", solo=SOLO),
            "--name",
            "theirs",
        )
    assert "before the video changed" in outcome.out + outcome.err
    assert signdata.open(tmp_path / "set")[0].keypoints is None
    import_keypoints(tmp_path / "set", [write(tmp_path / "in", solo=frames(TALK, 0, 20))], "theirs")
    assert_array_equal(signdata.open(tmp_path / "set").track()[0].values, TALK.values[:20])


def write_frames(folder, *people, first=0):
    folder.mkdir(parents=True)
    for number, frame in enumerate(zip(*(each.values for each in people), strict=True), first):
        found = [
            {
                f"{name}_keypoints_2d": one[at].ravel().tolist()
                for name, at in OPENPOSE_SLICES.items()
            }
            for one in frame
        ]
        (folder / f"{number:012}_keypoints.json").write_text(json.dumps({"people": found}))
    return folder.parent


def with_clips(folder, *clips):
    samples = [make_sample(number, keypoints=None) for number in range(len(clips))]
    return make_dataset(
        folder, samples, clips=dict(zip([s.id for s in samples], clips, strict=True))
    )


def squeezed(keypoints, width, height, /, **fields):
    values = keypoints.values * (width / 640, height / 480, 1)
    return keypoints.replace(values=values, **fields)


def test_keypoints_must_show_the_person_in_the_crop_box(tmp_path):
    talk = recording_at(write_video(tmp_path / "talk.mp4", 50))
    left, right = (Clip(talk, crop=(x, 0, 48, 64)) for x in (0, 48))
    data = with_clips(tmp_path / "set", [left], [right])
    on_the_left = squeezed(TALK, 96, 128, width=192, height=128)  # at twice the video's size
    summary = import_keypoints(data, [write(tmp_path / "a", talk=on_the_left)], "theirs")
    assert (summary.added, kinds(summary)) == (1, {"s001": "unfit"})

    of_the_box = squeezed(TALK, 48, 64, width=48, height=64)
    import_keypoints(data, [write(tmp_path / "b", s001=of_the_box)], "theirs")
    placed = signdata.open(data)["s001"].keypoints
    assert (placed.width, placed.height) == (96, 64)
    assert_array_equal(placed.values, of_the_box.values + np.float32([48, 0, 0]))


def test_a_recording_of_uneven_rate_is_cut_by_its_frames_times(tmp_path, cli):
    times = [*range(0, 1000, 25), *range(1000, 2000, 100)]
    talk = recording_at(write_video(tmp_path / "talk.mp4", times=times))
    clips = [Clip(talk, 0.5, 1.0)], [Clip(talk, 1.0, 1.8)], [Clip(talk)]
    data = with_clips(tmp_path / "set", *clips)
    files = write(tmp_path / "in", talk=TALK, s000=frames(TALK, 20, 40))
    assert not import_keypoints(data, [files], "theirs").problems
    assert cli("export", "pose", data, "-o", tmp_path / "out").status == 0
    import_keypoints(data, [tmp_path / "out"], "again")
    corpus = signdata.open(data)
    for sample, video in zip(corpus, SignDataset(corpus, "video", size=(96, 64)), strict=True):
        assert_array_equal(
            sample.track("theirs").values, TALK.values[indices(np.asarray(video.values))]
        )
        assert sample.track("again") == sample.track("theirs")


def test_a_recording_may_be_longer_than_a_sample_can(filmed, tmp_path, monkeypatch):
    for module in ("formats.pose", "keypoints.importing", "keypoints.placing"):
        monkeypatch.setattr(f"signdata.{module}.MAX_SAMPLE_FRAMES", 19)
    write_frames(tmp_path / "json/talk", TALK)
    for name, files in [("a", write(tmp_path / "in", talk=TALK)), ("b", tmp_path / "json")]:
        summary = import_keypoints(filmed, [files], name)
        assert (summary.added, kinds(summary)["s001"]) == (1, "unfit")  # It has 20 frames.


def test_openpose_frames_from_0_to_1_or_of_two_people(filmed, tmp_path):
    write_frames(tmp_path / "in/s002", squeezed(SOLO, 1, 1))
    near = TALK.values.copy()
    near[:, [2, 5], 0] = 200, 300  # the shoulders
    far = near + np.float32([250, 0, 0])
    far[..., 2] *= np.where(np.arange(50) % 3, 0.5, 2)[:, None]  # the clearer in every third frame
    write_frames(tmp_path / "in/talk", *(TALK.replace(values=one) for one in (near, far)))
    summary = import_keypoints(filmed, [tmp_path / "in"], "theirs")
    assert kinds(summary) == {"s000": "doubtful", "s001": "doubtful", "s003": "missing"}
    near[::3] = np.nan
    assert_array_equal(signdata.open(filmed)["s001"].keypoints.values, near[30:])
    stored = signdata.open(filmed)["s002"].keypoints.values
    assert stored == pytest.approx(squeezed(SOLO, 96, 64).values, rel=1e-5)
    later = import_keypoints(filmed, [write(tmp_path / "b", s003=frames(SOLO, 0, 10))], "theirs")
    assert kinds(later) == {"s000": "doubtful", "s001": "doubtful"}


def test_a_namesake_from_another_signer_or_camera_is_not_taken(tmp_path, cli):
    video = write_video(tmp_path / "any.mp4", 20)

    def clip(name, view="front"):
        return Clip(recording_at(video, name=name, view=view))

    clips = [clip("ann/rain.mp4"), clip("side/rain.mp4", "side")], [clip("bob/sun.mp4")]
    data = with_clips(tmp_path / "set", *clips)
    other = frames(TALK, 0, 20)
    files = write(tmp_path / "in", **{"ann/rain": SOLO, "side/rain": other, "ann/sun": other})
    summary = import_keypoints(data, [files], "theirs")
    assert kinds(summary) == {"rain": "ambiguous", "sun": "ambiguous", "s001": "missing"}
    assert_array_equal(signdata.open(data)["s000"].keypoints.values, SOLO.values)
    with pytest.raises(SigndataError, match="--view"):
        import_keypoints(data, [files / "side"], "more")
    assert import_keypoints(data, [files], "side", view="side").added == 1
    assert cli("export", "pose", data, "-o", tmp_path / "out", "--track", "side").status == 0
    with pytest.raises(SigndataError, match="Give --view side"):
        import_keypoints(data, [tmp_path / "out"], "more")

    twins = with_clips(tmp_path / "twins", [clip("all/ann/rain.mp4")], [clip("all/side/rain.mp4")])
    assert import_keypoints(twins, [files], "theirs").added == 2
    assert_array_equal(signdata.open(twins)["s001"].keypoints.values, other.values)


def test_frames_that_start_at_1_are_not_shifted(filmed, tmp_path):
    write_frames(tmp_path / "in/talk", TALK, first=1)
    write_frames(tmp_path / "in/s002", frames(SOLO, 1, 20), first=1)
    write_frames(tmp_path / "in/s003", frames(SOLO, 0, 10), first=1)
    assert kinds(import_keypoints(filmed, [tmp_path / "in"], "theirs")) == {"s003": "unfit"}
    track = signdata.open(filmed).track()
    assert_array_equal(track[0].values, TALK.values[10:25])
    assert_array_equal(track[2].values[1:], SOLO.values[1:])


def test_a_name_that_is_an_id_and_another_samples_recording(tmp_path):
    video = write_video(tmp_path / "any.mp4", 20)
    one, other = (recording_at(video, name=f"s00{number}.mp4") for number in (0, 1))
    clips = [Clip(one, 0, 0.4)], [Clip(one, 0.4, 0.8)], [Clip(other, 0, 0.4)]
    data, cut = with_clips(tmp_path / "set", *clips), frames(TALK, 0, 10)
    with pytest.raises(SigndataError, match="and after the video of s002"):
        import_keypoints(data, [write(tmp_path / "a", s001=SOLO)], "theirs")
    files = write(tmp_path / "b", s000=cut, s001=cut, **{"s001.mp4": SOLO})
    assert not import_keypoints(data, [files], "theirs").problems
    track = signdata.open(data).track()
    assert_array_equal(track[1].values, cut.values)
    assert_array_equal(track[2].values, SOLO.values[:10])


@pytest.fixture
def convert(tmp_path, cli):
    """Makes or updates a data set of spans of `talk.mp4`."""
    (source := tmp_path / "source").mkdir()

    def convert(*rows, first=0):
        lines = ["id,start,end,crop,video,text", *(f"{row},talk.mp4,Hello" for row in rows)]
        (source / "samples.csv").write_text("\n".join(lines))
        if first is not None:
            write_video(source / "talk.mp4", 50, first=first)
        update = ["--update"] * (tmp_path / "set").exists()
        assert cli("convert", "custom", source, "-o", tmp_path / "set", *update).status == 0
        return signdata.open(tmp_path / "set")

    return convert


def test_a_recordings_file_is_stale_for_all_its_samples_or_none(convert, tmp_path):
    data = convert("a,0,0.4,", "b,0.4,0.8,").path
    files = write(tmp_path / "in", talk=squeezed(TALK, 96, 64))
    import_keypoints(data, [files], "theirs")
    convert("a,0,0.4,2 2 90 60", "b,0.4,0.88,", first=None)
    summary = import_keypoints(data, [files], "theirs")
    assert (summary.added, summary.problems) == (2, [])

    corpus = convert("a,0,0.4,", "b,0.4,0.8,", "c,0.8,1.2,", first=300)
    with pytest.raises(StaleError, match="`signdata keypoints import`"):
        corpus.track()
    summary = import_keypoints(data, [files], "theirs")
    assert (summary.added, kinds(summary)) == (0, dict.fromkeys("abc", "stale"))


def test_a_track_from_before_the_video_follows_span_and_video(convert, tmp_path):
    def served(corpus):
        return [sample.id for sample in corpus if sample.keypoints]

    data = convert("a,0,0.4,", "b,0.4,0.8,", first=None).path
    files = write(tmp_path / "in", a=frames(TALK, 0, 10), b=frames(TALK, 10, 20))
    import_keypoints(data, [files], "theirs")
    moved = "a,0.2,0.6,", "b,0.4,0.8,"
    assert served(convert(*moved, first=None)) == ["b"]
    assert kinds(import_keypoints(data, [files], "theirs")) == {"a": "stale"}
    assert served(convert(*moved)) == ["b"]
    assert served(convert(*moved, first=300)) == []
