"""Inputs far longer than a run's training samples, and the spans that they are cut into."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import signdata
from signdata.errors import SigndataError, UsageError
from signdata.features import FeatureSettings, extract_features
from signdata.formats.elan import read_elan
from signdata.formats.elan_writing import MediaLink, plain_document
from signdata.formats.pose import pose_bytes
from signdata.formats.subtitles import Cue, read_subtitles, write_subtitles
from signdata.schema import Annotation, Clip
from signdata.selection import Selection
from signdata.translation import Translator, evaluate, train, write_translations
from signdata.translation.translator import SpanTranslation
from signdata.video import encode_frames, recording_at
from tests.factories import TOY_CORPUS, make_dataset, make_sample
from tests.translation.task import WIDTH, tiny, write_task
from tests.translation.test_run_format import FORMAT_1
from tests.video.test_writing import needs_ffmpeg

SETTINGS = FeatureSettings("test_efficientnet", "random", fps=25, size=32)
COLOURS = {"red": (220, 0, 0), "green": (0, 220, 0), "blue": (0, 0, 220)}


def film(path, names, seed):
    colours = np.repeat([COLOURS[name] for name in names], 10, axis=0)[:, None, None]
    noise = np.random.default_rng(seed).integers(0, 30, (len(colours), 32, 32, 3))
    path.write_bytes(encode_frames((noise + colours).astype(np.uint8), 25))
    return path


@pytest.fixture(scope="module")
def colour_run(tmp_path_factory):
    """It names the colour of a clip, and trained on 0.4 s at a time."""
    folder, samples, clips = tmp_path_factory.mktemp("colours"), [], {}
    for number, name in enumerate([*COLOURS] * 2):
        split = "train" if number < 3 else "validation"
        samples.append(make_sample(number, split=split, text=f"it is {name} today"))
        clips[samples[-1].id] = [Clip(recording_at(film(folder / f"{number}.mp4", [name], number)))]
    data = make_dataset(folder / "data", samples, clips=clips)
    extract_features(data, SETTINGS)
    config = tiny(training={"steps": 60})
    return train(data, folder / "run", system="sign2text", config=config).path


@pytest.fixture
def talk(tmp_path):
    return film(tmp_path / "talk.mp4", ["blue", "red", "green"], seed=9)


def test_arrays_up_to_twice_the_longest_training_sample_are_translated(trained, task):
    longest = max(len(each.features["noisy"]) for each in signdata.open(task, split="train"))
    translator = Translator(trained)
    assert trained.record.longest_input == longest
    assert translator.translate_inputs([np.zeros((2 * longest, WIDTH))])
    assert translator.translate_inputs([np.zeros((4 * longest, WIDTH))], fps=50)
    with pytest.raises(SigndataError, match=rf"\({2 * longest + 1} frames.*\({longest} frames"):
        translator.translate_inputs([np.zeros((2 * longest + 1, WIDTH))])


def test_an_array_with_no_value_is_refused(trained):
    with pytest.raises(SigndataError, match="Nobody is seen in input 0"):
        Translator(trained).translate_inputs([np.full((9, WIDTH), np.nan)])


def test_a_training_sample_counts_at_its_length_before_subsampling(tmp_path, trained, caplog):
    data = write_task(
        tmp_path / "data", change=lambda _, all: all.update(en03=np.ones((90, WIDTH)))
    )
    config = tiny(input={"max_frames": 20}, training={"steps": 2}, search={"beams": 1})
    run = train(data, tmp_path / "run", system="sign2text", config=config)
    assert run.record.longest_input == 90
    assert Translator(run).translate_inputs([np.zeros((180, WIDTH))])
    assert "far longer" not in caplog.text
    translated = {each.id for each in Translator(trained, beams=1).translate(data)}
    assert set(signdata.open(data).ids) - translated == {"en03"}
    assert "(en03) are far longer" in caplog.text


def test_a_run_of_format_1_refuses_as_far_as_its_record_tells(tmp_path):
    minute, run = np.zeros((1500, WIDTH)), shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    with pytest.raises(SigndataError, match=r"lasts 60\.0 s.*nothing longer than 20\.5 s"):
        Translator(run, language="en").translate_inputs([minute])
    record = json.loads((run / "run.json").read_text())
    record["counts"]["train"]["shortened"] = 1  # which may have lasted a minute too
    (run / "run.json").write_text(json.dumps(record))
    assert Translator(run, language="en").translate_inputs([minute])


def test_a_long_video_is_refused_and_its_parts_are_translated(cli, colour_run, talk):
    refused = cli("translate", colour_run, talk)
    assert (refused.status, refused.out) == (1, "")
    assert all(words in " ".join(refused.err.split()) for words in ("1.2 s", "0.4 s", "--start"))
    middle = cli("translate", colour_run, talk, "--start", "0:00.4", "--end", "0.8")
    assert middle.out == "it is red today\n"
    translator = Translator(colour_run)
    assert translator.translate(talk, end=0.4)[0].text == "it is blue today"
    (last,) = translator.translate(talk, start=0.8)
    assert (last.text, last.start, last.end) == ("it is green today", 0.8, pytest.approx(1.2))
    with pytest.raises(SigndataError, match=r"lasts 1\.0 s"):
        translator.translate(talk, start=0.2)


@pytest.fixture(scope="module")
def pose_run(task, tmp_path_factory):
    config = tiny(training={"steps": 2}, search={"beams": 1})
    out = tmp_path_factory.mktemp("poses") / "run"
    return train(task, out, system="sign2text", input="keypoints", config=config)


def test_a_span_of_a_pose_file_reads_as_those_frames_alone(pose_run, task, tmp_path):
    translator = Translator(pose_run)
    parts = [sample.keypoints for sample in signdata.open(task, split="test")]
    whole = parts[0].replace(values=np.concatenate([part.values for part in parts]))
    (tmp_path / "whole.pose").write_bytes(pose_bytes(whole))
    (tmp_path / "second.pose").write_bytes(pose_bytes(parts[1]))
    with pytest.raises(SigndataError, match=f"{whole.frames} frames"):
        translator.translate(tmp_path / "whole.pose")
    start, end = parts[0].frames / 25, (parts[0].frames + parts[1].frames) / 25
    (inside,) = translator.translate(tmp_path / "whole.pose", start=start, end=end)
    (alone,) = translator.translate(tmp_path / "second.pose")
    assert (inside.text, inside.log_probability) == (alone.text, alone.log_probability)


@pytest.mark.parametrize(
    ("name", "stated", "filmed", "given"),
    [
        ("talk.pose", 24, 25, None),
        ("talk.mp4.pose", 30, 25, None),
        ("talk.pose", None, 25, None),
        ("talk.pose", 25, 50, None),  # The file has every other frame, and its own rate is right.
        ("talk.pose", 24, None, 24.999999),
    ],
)
def test_a_pose_file_goes_by_its_videos_clock(
    pose_run, task, tmp_path, name, stated, filmed, given
):
    parts = [sample.keypoints for sample in signdata.open(task, split="test")]
    whole = parts[0].replace(values=np.concatenate([part.values for part in parts]), fps=stated)
    (tmp_path / name).write_bytes(pose_bytes(whole))
    (tmp_path / "last.pose").write_bytes(pose_bytes(parts[-1]))
    if filmed:
        frames = np.zeros((whole.frames * filmed // 25, 16, 16, 3), np.uint8)
        (tmp_path / "talk.mp4").write_bytes(encode_frames(frames, filmed))
    translator, start = Translator(pose_run), (whole.frames - parts[-1].frames - 0.5) / 25
    (inside,) = translator.translate(tmp_path / name, fps=given, start=start)
    (alone,) = translator.translate(tmp_path / "last.pose")
    assert inside.end == pytest.approx(whole.frames / 25)
    assert inside.log_probability == pytest.approx(alone.log_probability, abs=1e-4)


def test_spans_that_cannot_be_meant(cli, colour_run, talk, task):
    translator = Translator(colour_run)
    for start, end in [(-1, 1), (0.5, 0.5), (None, 0), (float("nan"), 1)]:
        with pytest.raises(UsageError, match="end after its start"):
            translator.translate(talk, start=start, end=end)
    with pytest.raises(SigndataError, match=r"past the end, which is at 1\.20 s"):
        translator.translate(talk, start=20, end=30)
    shutil.copy(talk, talk.with_name("other.mp4"))
    for source, cause in [(task, "spans already"), (talk.parent, "2 recordings")]:
        with pytest.raises(UsageError, match=cause):
            translator.translate(source, end=0.4)
    for options in (["--start", "soon"], ["--end", "1", "--spans", "a.srt"], ["-o", "a.txt"]):
        assert cli("translate", colour_run, talk, *options).status == 2


@pytest.mark.parametrize("name", ["out.srt", "out.vtt"])
def test_subtitles_give_the_spans_and_take_the_translations(cli, colour_run, talk, name):
    spans, out = talk.with_name("spans.srt"), talk.with_name(name)
    spans.write_text(
        "1\n00:00:00,800 --> 00:00:01,300\n\n"
        "2\n00:00:00,000 --> 00:00:00,400\nanything\n\n"
        "3\n00:00:09,000 --> 00:00:09,400\nafter the video\n\n"
        "4\n00:00:00,500 --> 00:00:00,500\nno time\n"
    )
    result = cli("translate", colour_run, talk, "--spans", spans, "-o", out)
    assert result.out.splitlines()[0] == "talk.mp4 from 0 s to 0.4 s\tit is blue today"
    assert "from 9 s to 9.4 s is left out" in result.err
    assert "left out: line 13" in " ".join(result.err.split())
    cues = [cue[1:4] for cue in read_subtitles(out.read_bytes(), name).cues]
    assert cues == [(0, 0.4, "it is blue today"), (0.8, 1.2, "it is green today")]
    before = spans.read_bytes()
    assert cli("translate", colour_run, talk, "--spans", spans, "-o", spans).status == 2
    assert spans.read_bytes() == before


@pytest.mark.parametrize(("end", "cause"), [("later", "line 2"), ("00:00:00,500", "no span")])
def test_a_subtitle_file_with_wrong_times(colour_run, talk, end, cause):
    talk.with_suffix(".srt").write_text(f"1\n00:00:01,000 --> {end}\ntext\n")
    with pytest.raises(SigndataError, match=cause):
        Translator(colour_run).translate_spans(talk, talk.with_suffix(".srt"))


def elan_file(path, origin=0.0, linked="talk.mp4"):
    tiers = {
        "Sentences": [Annotation(start=0, end=0.4), Annotation(start=0.4, end=0.8, label="x")],
        "Notes": [Annotation(start=0, end=0.1, label="y")],
    }
    path.write_text(
        plain_document(tiers, [MediaLink.to(path.with_name(linked), path.parent, origin)])
    )
    return path


def test_an_elan_tier_gives_the_spans_on_the_videos_clock(cli, colour_run, talk):
    spans, out = elan_file(talk.with_name("spans.eaf"), origin=0.4), talk.with_name("out.eaf")
    asked = cli("translate", colour_run, talk, "--spans", spans)
    assert asked.status == 2
    assert "--tier: Sentences (2), Notes (1)" in " ".join(asked.err.split())

    assert not cli(
        "translate", colour_run, talk, "--spans", spans, "--tier", "Sentences", "-o", out
    ).status
    written = read_elan(out.read_bytes(), out.name)
    assert written.labels == ("it is red today", "it is green today")
    assert written.times.tolist() == [[0.4, 0.8], [0.8, 1.2]]
    assert [link[1:] for link in written.media] == [("./talk.mp4", 0)]
    # It is a recording's file like any other, so its corrections can be converted.
    data = talk.with_name("data")
    assert not cli("convert", "elan", talk.parent, "-o", data, "--sentences", "sentences").status
    assert [sample.text for sample in signdata.open(data)][-2:] == list(written.labels)


def test_an_offset_of_another_video_is_not_guessed_at(colour_run, talk):
    spans = elan_file(talk.with_name("spans.eaf"), origin=0.4, linked="side.mp4")
    with pytest.raises(SigndataError, match=r"side\.mp4 an offset"):
        Translator(colour_run).translate_spans(talk, spans, tier="Sentences")


def test_cameras_of_one_name_are_told_apart_by_their_folders(colour_run, talk):
    front = talk.with_name("front camera")
    front.mkdir()
    video, side = talk.rename(front / talk.name), talk.with_name("side") / talk.name
    links = [MediaLink.to(side, talk.parent, 0.8), MediaLink.to(video, talk.parent, 0.4)]
    spans = talk.with_suffix(".eaf")
    spans.write_text(plain_document({"Sentences": [Annotation(start=0, end=0.4)]}, links))
    (found,) = Translator(colour_run).translate_spans(video, spans)
    assert (found.start, found.text) == (0.4, "it is red today")


def test_annotations_without_length_are_named(colour_run, talk, caplog):
    translator, spans = Translator(colour_run), elan_file(talk.with_suffix(".eaf"))
    spans.write_text(spans.read_text().replace('"800"', '"400"').replace('"100"', '"0"'))
    assert len(translator.translate_spans(talk, spans, tier="Sentences")) == 1
    assert "left out: the one at 0.4 s" in caplog.text
    with pytest.raises(SigndataError, match="no span"):
        translator.translate_spans(talk, spans, tier="Notes")


def test_an_empty_input_is_not_the_current_folder(cli, colour_run, talk, monkeypatch):
    monkeypatch.chdir(talk.parent)
    assert cli("translate", colour_run, "", "--end", "0.4").status == 2


def test_missing_features_are_made_by_the_runs_recipe(cli, colour_run, tmp_path):
    names = ["green", "red", "blue"]
    samples = [
        make_sample(n, split="test", text=f"it is {name} today") for n, name in enumerate(names, 10)
    ]
    clips = {
        sample.id: [Clip(recording_at(film(tmp_path / f"{name}.mp4", [name], 7)))]
        for sample, name in zip(samples, names, strict=True)
    }
    data = make_dataset(tmp_path / "data", samples, clips=clips)
    translator, ids = Translator(colour_run), [sample.id for sample in samples]
    made = translator.translate(data)
    assert [(each.id, each.text) for each in made] == [(each.id, each.text) for each in samples]
    assert evaluate(colour_run, data, out=tmp_path / "scores").scores["bleu"].score > 99
    assert not signdata.open(data).feature_names
    assert "lost.pth" in cli("evaluate", colour_run, data, "--feature-weights", "lost.pth").err

    extract_features(data, SETTINGS, selection=Selection(ids=ids[1:2]))
    mixed = translator.translate(data)
    assert [each.id for each in mixed] == ids
    scores = [[each.log_probability for each in found] for found in (made, mixed)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_a_sample_without_video_is_left_out_where_features_are_made(colour_run, tmp_path, caplog):
    filmed, lost = (make_sample(n, split="test", text="it is red today") for n in (10, 11))
    clips = {filmed.id: [Clip(recording_at(film(tmp_path / "red.mp4", ["red"], 7)))]}
    data = make_dataset(tmp_path / "data", [filmed, lost], clips=clips)
    translator = Translator(colour_run)
    caplog.set_level("INFO", "signdata")
    assert [(each.id, each.text) for each in translator.translate(data)] == [
        (filmed.id, filmed.text)
    ]
    assert f"1 samples of {data} ({lost.id}) have neither the run's features nor" in caplog.text
    assert f"1 samples of {data} lack the run's features, which are made" in caplog.text
    with pytest.raises(SigndataError, match="no front video to make them from"):
        translator.translate(data, Selection(ids=[lost.id]))


def test_features_extracted_at_too_low_a_rate_are_refused(colour_run, tmp_path):
    sample = make_sample(10, split="test", text="it is red today")
    clips = {sample.id: [Clip(recording_at(film(tmp_path / "red.mp4", ["red"], 7)))]}
    data = make_dataset(tmp_path / "data", [sample], clips=clips)
    extract_features(data, FeatureSettings("test_efficientnet", "random", fps=5, size=32))
    with pytest.raises(SigndataError, match=r"5 rows a second.* extract them with --fps 25\."):
        evaluate(colour_run, data, out=tmp_path / "scores")
    shutil.rmtree(data / "features" / signdata.open(data).feature_names[0])
    extract_features(data, SETTINGS)
    assert Translator(colour_run).translate(data)[0].text == sample.text


def test_another_crop_of_the_same_published_corpus_is_refused(colour_run, tmp_path, caplog):
    sample = make_sample(10, split="test", text="it is red today")
    clips = {sample.id: [Clip(recording_at(film(tmp_path / "red.mp4", ["red"], 7)))]}

    def translate(name, counts):
        corpus = TOY_CORPUS.model_copy(update={"name": name, "published_counts": counts})
        data = make_dataset(tmp_path / f"{name}{len(counts)}", [sample], corpus, clips=clips)
        extract_features(data, replace(SETTINGS, crop=(0, 0, 16, 16)))
        return Translator(colour_run).translate(data)

    with pytest.raises(SigndataError, match="extract them without --crop"):
        translate("toy", {"total": 1})
    assert translate("toy", {}) and translate("other", {"total": 1})
    assert caplog.text.count("have the crop [0, 0, 16, 16]") == 2


def test_imported_features_that_a_data_set_lacks_are_asked_for(trained, tmp_path):
    data = make_dataset(tmp_path / "data", [make_sample(10, split="test")])
    with pytest.raises(SigndataError, match=r"reads the features 'noisy'.*features import"):
        Translator(trained).translate(data)


@needs_ffmpeg
def test_a_video_of_variable_rate_reads_as_its_steady_twin(tmp_path):
    samples = [make_sample(n, split=split) for n, split in enumerate(["train", "validation"])]
    films = (film(tmp_path / f"{n}.mp4", ["red", "blue"], n) for n in range(2))
    clips = {each.id: [Clip(recording_at(path))] for each, path in zip(samples, films, strict=True)}
    data = make_dataset(tmp_path / "data", samples, clips=clips)
    extract_features(data, replace(SETTINGS, fps=None))
    config = tiny(training={"steps": 2}, search={"beams": 1})
    translator = Translator(train(data, tmp_path / "run", system="sign2text", config=config))
    source = "color=red:32x32:25:d=0.6[a];color=blue:32x32:25:d=0.4[b];[a][b]concat"
    found = []
    # The second holds its first frame for as long as the picture is red.
    for name, kept in ("steady.mp4", "1"), ("uneven.mp4", "eq(n,0)+gte(n,15)"):
        options = ["-vf", f"select='{kept}'", "-fps_mode", "vfr", "-qp", "0", tmp_path / name]
        subprocess.run(["ffmpeg", "-v", "error", "-f", "lavfi", "-i", source, *options], check=True)
        found += translator.translate(tmp_path / name, end=0.8)
    assert found[0].log_probability == pytest.approx(found[1].log_probability, abs=1e-4)


def test_glosses_are_timed_by_the_video_whose_features_are_made(tmp_path):
    clips = {}
    samples = [
        make_sample(n, split=split, glosses=["RED"], duration=0.1)
        for n, split in enumerate(["train", "validation", "test"])
    ]
    for number, sample in enumerate(samples):
        clips[sample.id] = [
            Clip(recording_at(film(tmp_path / f"{number}.mp4", ["red"], number % 2)))
        ]
    data = make_dataset(tmp_path / "data", samples, clips=clips)
    extract_features(data, SETTINGS, selection=Selection(split=["train", "validation"]))
    config = tiny(training={"steps": 30})
    translator = Translator(train(data, tmp_path / "run", system="sign2gloss", config=config))
    (made,) = translator.translate(data, Selection(split="test"))
    extract_features(data, SETTINGS)
    (stored,) = translator.translate(data, Selection(split="test"))
    assert made.tiers == stored.tiers
    assert made.tiers["glosses"][0].end > 0.3


@pytest.mark.parametrize("name", ["talk.srt", "talk.vtt"])
def test_subtitles_are_in_order_however_the_spans_were_given(colour_run, talk, name):
    found = Translator(colour_run).translate_spans(talk, [(0.8, 1.2), (0, 0.4)])
    write_translations(found, path := talk.with_name(name))
    cues = read_subtitles(path.read_bytes(), name).cues
    assert [cue.text for cue in cues] == ["it is blue today", "it is green today"]


@pytest.mark.parametrize(
    ("pose", "linked"), [("talk.pose", True), ("talk.mp4.pose", True), ("talk.2.pose", False)]
)
def test_an_elan_file_links_the_video_beside_a_pose_file(talk, pose, linked):
    found = SpanTranslation("talk", "rain", 0.0, start=0.0, end=1.0)
    write_translations([found], path := talk.with_suffix(".eaf"), talk.with_name(pose))
    media = read_elan(path.read_bytes(), path.name).media
    assert [link.url for link in media] == [talk.as_uri()] * linked


def test_written_subtitles_keep_their_text(tmp_path):
    cues = [Cue(0, 1.5, 3661.25, "a {b} <i>\n\n& c")]
    write_subtitles(cues, tmp_path / "a.srt")
    write_subtitles(cues, tmp_path / "a.vtt")
    srt, vtt = ((tmp_path / name).read_text() for name in ("a.srt", "a.vtt"))
    assert srt == "1\n00:00:01,500 --> 01:01:01,250\na {b} <i> & c\n\n"
    assert vtt == "WEBVTT\n\n1\n00:00:01.500 --> 01:01:01.250\na {b} &lt;i&gt; &amp; c\n\n"


def test_a_rate_that_contradicts_the_files_own_is_refused(
    colour_run, trained, task, talk, tmp_path
):
    translator = Translator(colour_run)
    assert translator.translate(talk, fps=25.5, end=0.4) == translator.translate(talk, end=0.4)
    for span in ({}, {"end": 0.4}):
        with pytest.raises(UsageError, match="has 25 frames a second, but --fps says 24"):
            translator.translate(talk, fps=24, **span)
    with pytest.raises(UsageError, match="Leave --fps out"):
        Translator(trained).translate(task, fps=50)

    (frames := tmp_path / "mixed" / "frames").mkdir(parents=True)
    film(frames.with_name("red.mp4"), ["red"], seed=0)
    for number in range(4):
        Image.new("RGB", (32, 32), COLOURS["blue"]).save(frames / f"{number}.png")
    assert [each.id for each in translator.translate(frames.parent, fps=10)] == [
        "frames",
        "red.mp4",
    ]


def test_a_sentence_that_reads_like_its_gloss_stays_in_the_elan_file(tmp_path):
    spans = [
        SpanTranslation("a", "hello", 0, 0, 1, glosses=["hello"]),
        SpanTranslation("b", "it rains", 0, 1, 2, glosses=["rain"]),
    ]
    write_translations(spans, file := tmp_path / "talk.eaf")
    assert read_elan(file.read_bytes(), "talk.eaf").labels == ("hello", "it rains")
