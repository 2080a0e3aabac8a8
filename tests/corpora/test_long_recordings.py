"""`convert elan` and `convert subtitles`."""

import shlex
import subprocess
from collections import Counter

import pympi
import pytest

import signdata
from signdata.corpora import convert
from signdata.demo.archives import write_folder
from signdata.errors import SigndataError
from signdata.export.elan import export_elan
from tests.corpora.downloads import reasons, report
from tests.corpora.test_clock import numbered_pose, numbers, spans
from tests.video.numbered import indices, write_video

OPTIONS = {"sentences": "text_*", "glosses": ["right_*", "left_*"]}


def dialogue(participants=True):
    """Anna and Ben, who overlap, each with a camera. Ben's was started a second earlier."""
    eaf = pympi.Eaf()
    eaf.remove_tier("default")
    eaf.add_linguistic_type("note", "Symbolic_Association", timealignable=False)
    for url, origin in (
        ("https://corpus.example/v/talk_a.mp4", 0),
        ("file:///D:/v/talk_b.mp4", 1000),
    ):
        eaf.add_linked_file(url, mimetype="video/mp4", time_origin=origin)
    rows = {
        "text_A": [(0, 1000, "I go home now."), (1500, 2000, " ")],
        "right_A": [(0, 300, "I"), (400, 700, "GO"), (900, 1200, "HOME")],
        "left_A": [(420, 700, "GO")],
        "text_B": [(500, 1500, "Yes, yes, please do.")],
        "right_B": [(600, 800, "YES"), (800, 1000, "YES"), (1800, 1900, "PALM-UP")],
    }
    for name, own in rows.items():
        eaf.add_tier(name, part={"A": "anna", "B": "ben"}[name[-1]] if participants else None)
        for row in own:
            eaf.add_annotation(name, *row)
    eaf.add_tier("english_A", "note", parent="right_A")
    eaf.add_ref_annotation("english_A", "right_A", 500, "walk")
    return eaf


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / "in/videos").mkdir(parents=True)
    write_video(folder / "talk_a.mp4", 30, 10)
    write_video(folder / "talk_b.mp4", 40, 10, first=100)
    (folder / "talk_b.pose").write_bytes(numbered_pose(range(100, 140), 10))
    dialogue().to_file(tmp_path / "in/talk.eaf")
    return tmp_path / "in"


def test_each_sentence_has_its_signers_tiers_glosses_and_camera(source, tmp_path):
    convert("elan", source, tmp_path / "out", cameras=["anna=*_a", "*_B=talk_b.mp4"], **OPTIONS)
    anna, ben = signdata.open(tmp_path / "out")
    assert (anna.id, anna.signer, anna.glosses) == (
        "talk_anna_00000000",
        "anna",
        ["I", "GO", "HOME"],
    )
    assert (ben.text, ben.glosses, list(ben.tiers)) == (
        "Yes, yes, please do.",
        ["YES", "YES"],
        ["text_B", "right_B"],
    )
    assert spans(anna.tiers["english_A"]) == [(400, 700, "walk")]
    assert anna.tiers["right_A"][-1].details == {"clipped": [0.9, 1.2]}
    assert (list(anna.clips), indices(anna.frames())) == (["front"], list(range(10)))
    assert indices(ben.frames()) == numbers(ben.keypoints.values) == list(range(115, 125))
    assert anna.keypoints is None and anna.metadata["recording"] == "talk"
    assert "is empty" in reasons(tmp_path / "out", status="rejected")
    assert "right_B (1)" in reasons(tmp_path / "out", kind="file")


def test_which_camera_shows_whom_is_not_guessed(source, tmp_path):
    convert("elan", source, tmp_path / "out", **OPTIONS)
    ben = signdata.open(tmp_path / "out")[1]
    assert {view: indices(ben.frames(view))[0] for view in ben.clips} == {"a": 5, "b": 115}
    assert "--camera" in reasons(tmp_path / "out", id=ben.id, status="incomplete")
    convert("elan", source, tmp_path / "out", update=True, cameras={"ben": "*b", "anna": "*a"})
    assert list(signdata.open(tmp_path / "out")[1].clips) == ["front"]


def test_videos_that_are_all_absent_are_named(source, tmp_path, cli):
    (source / "talk.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello.\n")
    elan = "convert", "elan", source / "talk.eaf", "--sentences", "text_*", "--dry-run"
    assert "call for talk_a.mp4, talk_b.mp4" in cli(*elan).err
    assert "No video" in cli("convert", "subtitles", source / "talk.srt", "--dry-run").err
    assert "No video" not in cli(*elan, "--video", "none").err
    assert "No video" not in cli(*elan, source / "videos").err


def test_a_pattern_does_not_take_each_sign_twice(source, tmp_path):
    with pytest.raises(SigndataError, match="fits both right_A and english_A"):
        convert("elan", source, tmp_path / "out", sentences="text_*", glosses=["right_*", "eng*"])
    convert("elan", source, tmp_path / "out", sentences="text_*", glosses=["right_*", "english_A"])
    assert "walk" in signdata.open(tmp_path / "out")[0].glosses


def test_one_signers_glosses_are_not_taken_without_the_others(source, tmp_path):
    with pytest.raises(SigndataError, match=r"Add --glosses right_B or.*leave text_B out"):
        convert("elan", source, tmp_path / "out", sentences="text_*", glosses="right_A")
    assert convert("elan", source, dry_run=True, sentences="text_A", glosses="right_A").samples == 1


def test_each_signer_may_have_the_glosses_of_another_hand(source, tmp_path):
    eaf = dialogue()
    eaf.add_tier("left_B", part="ben")
    eaf.add_annotation("left_B", 600, 800, "SURE")
    (source / "talk.eaf").unlink()
    eaf.to_file(source / "talk.eaf")
    convert("elan", source, tmp_path / "out", sentences="text_*", glosses=["right_A", "left_B"])
    assert [s.glosses for s in signdata.open(tmp_path / "out")] == [["I", "GO", "HOME"], ["SURE"]]
    with pytest.raises(SigndataError, match="Add --glosses left_B"):
        convert("elan", source, dry_run=True, sentences="text_*", glosses=["right_*", "left_A"])


def test_a_signer_with_no_gloss_tier_is_incomplete(tmp_path):
    (source := tmp_path / "in").mkdir()
    for name, tier in (("a", "Gloss"), ("b", "Signs")):
        write_eaf(source / f"{name}.eaf", {"S": (None, (0, 900, "x")), tier: (None, (0, 500, "X"))})
    made = convert("elan", source, tmp_path / "out", sentences="S", glosses="Gloss")
    assert made.lacking == {"glosses": 1}
    assert "tiers: S, Signs" in reasons(tmp_path / "out", id="b_00000000", status="incomplete")


def test_whose_tiers_they_are_is_not_guessed(tmp_path):
    dialogue(participants=False).to_file(file := tmp_path / "talk.eaf")
    with pytest.raises(SigndataError, match="--participant"):
        convert("elan", file, tmp_path / "out", **OPTIONS)
    convert("elan", file, tmp_path / "out", participants={"*_A": "a", "*_B": "b"}, **OPTIONS)
    assert [sample.glosses[0] for sample in signdata.open(tmp_path / "out")] == ["I", "YES"]


def test_without_sentences_it_lists_the_tiers_and_a_command_that_works(source, cli, tmp_path):
    outcome = cli("convert", "elan", source, "-o", tmp_path / "out")
    assert outcome.status == 2 and not (tmp_path / "out").exists()
    assert "I | GO" in outcome.err and "anna" in outcome.err
    assert cli(*shlex.split(outcome.err.splitlines()[-1])[1:]).status == 0
    assert [len(sample.glosses) for sample in signdata.open(tmp_path / "out")] == [3, 2]
    outcome = cli(
        "convert", "elan", source, "-o", tmp_path / "new", "--sentences", "text*", "--glosses", "x*"
    )
    assert outcome.status == 2 and "x* fits no tier" in outcome.err


def test_parents_and_types_survive_a_round_trip(source, tmp_path):
    convert("elan", source, tmp_path / "out", video="none", **OPTIONS)
    export_elan(signdata.open(tmp_path / "out"), tmp_path / "elan")
    eaf = pympi.Eaf(tmp_path / "elan/talk_anna_00000000.eaf")
    about = eaf.get_parameters_for_tier("english_A")
    assert (about["PARENT_REF"], about["LINGUISTIC_TYPE_REF"]) == ("right_A", "note")
    assert eaf.linguistic_types["note"]["CONSTRAINTS"] == "Symbolic_Association"
    assert eaf.get_ref_annotation_data_for_tier("english_A") == [(400, 700, "walk", "GO")]
    convert("custom", tmp_path / "elan", tmp_path / "back")
    for one, other in zip(
        signdata.open(tmp_path / "out"), signdata.open(tmp_path / "back"), strict=True
    ):
        assert (one.tiers, one.metadata["elan_tiers"]) == (
            other.tiers,
            other.metadata["elan_tiers"],
        )


def test_the_real_dialogue_agrees_with_pympi(real_data, tmp_path):
    file = real_data / "long/dgs_dialogue.eaf"
    made = convert("elan", file, tmp_path, sentences="Deutsche_*", glosses="Lexem_Gebärde_*")
    corpus, eaf = signdata.open(tmp_path), pympi.Eaf(file)
    assert Counter(corpus.column("signer").to_pylist()) == {"ber-12": 137, "ber-13": 180}
    assert made.size < file.stat().st_size
    hands = {name: eaf.get_annotation_data_for_tier(name) for name in eaf.tiers if "Lexem_" in name}
    glosses = 0
    for sample in corpus:
        start, end = (round(1000 * sample.metadata[edge]) for edge in ("start", "end"))
        for name in hands.keys() & sample.tiers.keys():
            theirs = [
                (a - start, b - start, label)
                for a, b, label in hands[name]
                if start <= a and b <= end
            ]
            assert spans(sample.tiers[name]) == sorted(theirs)
            glosses += len(theirs)
    assert glosses == 2185


@pytest.mark.parametrize(("name", "cues"), [("broadcast.vtt", 252), ("bsl_demo.vtt", 64)])
def test_every_real_cue_is_accounted_for(real_data, tmp_path, name, cues):
    file = real_data / "long" / name
    convert("subtitles", [file, *real_data.glob(f"long/{file.stem}.mp4")], tmp_path)
    timings = [n for n, line in enumerate(file.read_text("utf-8").splitlines(), 1) if "-->" in line]
    assert sorted(line["line"] for line in report(tmp_path, kind="sample")) == timings
    assert len(timings) == cues


@pytest.fixture
def subtitled(tmp_path):
    def run(name, text, **options):
        source = write_folder(tmp_path / "in", [(name, text.encode())])
        write_video(source / "talk.mp4", 60, 10)
        (source / "talk.pose").write_bytes(numbered_pose(range(60), 10))
        convert("subtitles", source, tmp_path / "out", **options)
        return signdata.open(tmp_path / "out")

    return run


VTT = """WEBVTT

STYLE
::cue { color: red }

intro
00:00.500 --> 00:01.000 align:start
<v Anna><i>Tom</i> &amp; Jerry
met in

NOTE checked 10:00.00 to 11:00.00
by nobody

second cue
00:00:01.000 --> 00:00:02.000
{\\an8}the year
1940

00:01.800 --> 00:02.500
at 3 < 4 o'clock.

00:03.000 --> 00:03.000
Never shown.

00:04.000 --> 00:03.500
Reversed.

00:04.000 --> 00:04.500

00:05,0 --> soon
Unreadable.
"""


def test_cues_are_plain_text_and_each_is_accounted_for(subtitled):
    corpus = subtitled("talk.de-CH.vtt", VTT)
    assert [s.text for s in corpus] == ["Tom & Jerry met in", "the year 1940", "at 3 < 4 o'clock."]
    first = corpus[0]
    assert (first.id, first.language, first.duration) == ("talk.de-CH_00000500", "de", 0.5)
    assert indices(first.frames()) == numbers(first.keypoints.values) == [5, 6, 7, 8, 9]
    assert ["reasons" in line for line in report(corpus.path, kind="sample", status="kept")] == [
        False,
        True,
        True,
    ]
    assert "of 7 cues, 3 begin a sample, 4 are rejected" in reasons(corpus.path, kind="table")


def test_cues_can_be_joined_shifted_and_padded(subtitled):
    (sample,) = subtitled("talk.sdh.vtt", VTT, join=True, shift=1, pad=0.2, language="en")
    assert (sample.text, sample.language) == (
        "Tom & Jerry met in the year 1940 at 3 < 4 o'clock.",
        "en",
    )
    assert indices(sample.frames()) == numbers(sample.keypoints.values) == list(range(13, 37))


def srt(*texts):
    cues = (
        f"{n + 1}\r\n00:00:0{n},000 --> 00:00:0{n + 1},000\r\n{text}\r\n"
        for n, text in enumerate(texts)
    )
    return "\ufeff" + "\r\n".join(cues)


@pytest.mark.parametrize(
    ("shown", "texts"),
    [
        (
            (
                " \none<00:00:00.200><c> two</c><00:00:00.400><c> six</c>",
                "one two six\n ",
                "one two six\nno",
            ),
            ["one two six", "no"],
        ),
        (("a", "a\nb", "b", "b\nb", "b\nc"), ["a", "b", "b", "c"]),
        (("No.", "No.", "42"), ["No.", "No.", "42"]),
    ],
)
def test_rolling_captions_do_not_repeat_and_repeated_words_stay(subtitled, shown, texts):
    assert [sample.text for sample in subtitled("talk.srt", srt(*shown))] == texts


def test_a_mistyped_arrow_is_rejected_and_text_that_looks_like_markup_stays(subtitled):
    text = srt("One.", "Two.", "a<b and c>d in C:\\new").replace("01,000 -->", "01,000 ->")
    corpus = subtitled("talk.srt", text)
    assert [sample.text for sample in corpus] == ["One.", "a<b and c>d in C:\\new"]
    assert [line["line"] for line in report(corpus.path, status="rejected")] == [6]


def test_lines_that_are_said_again_are_no_rolling_captions(subtitled):
    corpus = subtitled(
        "talk.srt", srt("Ready?\nYes.", "Yes.\nGo.", "Stop.\nNo.", "No.\nWhy?", "So.")
    )
    assert [sample.text for sample in corpus][1::2] == ["Yes. Go.", "No. Why?"]


def test_joining_knows_abbreviations_and_scripts_without_spaces(subtitled):
    corpus = subtitled(
        "talk.srt", srt("Dr.", "Who kommt am 3.", "Mai.", "明日は", "雨です。"), join=True
    )
    assert [sample.text for sample in corpus] == ["Dr. Who kommt am 3. Mai.", "明日は雨です。"]


def test_subtitles_take_only_their_own_video_and_share_its_name(tmp_path):
    names = ("a/talk.de", "a/talk.en", "a/talk.part2", "b/talk.de")
    source = write_folder(tmp_path / "in", [(f"{name}.srt", srt(name).encode()) for name in names])
    for folder in "ab":
        write_video(source / folder / "talk.mp4", 10, 10)
    convert("subtitles", source, tmp_path / "out")
    found = {s.text: s.clips and s.metadata["recording"] for s in signdata.open(tmp_path / "out")}
    assert found == dict(zip(names, ["in/a/talk", "in/a/talk", {}, "in/b/talk"], strict=True))


def write_eaf(path, tiers, links=()):
    """`tiers` by name: the participant, then the annotations. `links` by name: the offset."""
    eaf = pympi.Eaf()
    eaf.remove_tier("default")
    for name, origin in dict(links).items():
        eaf.add_linked_file(f"file:///C:/x/{name}", mimetype="video/mp4", time_origin=origin)
    for name, (who, *rows) in tiers.items():
        eaf.add_tier(name, part=who)
        for row in rows:
            eaf.add_annotation(name, *row)
    eaf.to_file(path)
    return eaf


@pytest.fixture
def filmed(tmp_path):
    """A source with these videos and `.pose` files, each six seconds long."""

    def write(*names):
        for name in names:
            (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
            if name.endswith(".pose"):
                path.write_bytes(numbered_pose(range(60), 10))
            else:
                write_video(path, 60, 10)
        return tmp_path / "in"

    return write


def views(out):
    samples = signdata.open(out)
    return [{view: clip.recording.name[3:-4] for view, clip in s.clips.items()} for s in samples]


@pytest.mark.parametrize(
    ("people", "links", "cameras", "expected"),
    [
        ((None, None), ["t_a", "t_b"], {}, [{"a": "t_a", "b": "t_b"}] * 2),
        (("anna", "ben"), ["t_a"], {"anna": "t_a"}, [{"front": "t_a"}, {}]),
        (("anna", "ben"), ["t_front", "t_b"], {}, [{"camera1": "t_front", "camera2": "t_b"}] * 2),
        (("anna", "ben"), ["x/t_a", "y/t_a"], {"anna": "x/t_a", "ben": "y/t_a.mp4"}, [{}, {}]),
    ],
)
def test_nobody_gets_a_camera_that_may_be_anothers(
    filmed, tmp_path, people, links, cameras, expected
):
    source, out = filmed("t_a.mp4", "t_b.mp4", "t_front.mp4"), tmp_path / "out"
    tiers = {"A": (people[0], (0, 1000, "a")), "B": (people[1], (2000, 3000, "b"))}
    write_eaf(source / "t.eaf", tiers, {f"{name}.mp4": 0 for name in links})
    convert("elan", source, out, sentences="*", cameras=cameras)
    assert views(out) == expected
    assert report(out, kind="sample")[1]["status"] == "incomplete"
    export_elan(signdata.open(out), source / "export")
    convert("custom", [source, source / "export/samples.csv"], tmp_path / "back")
    assert views(tmp_path / "back") == expected


def test_a_misspelled_participant_is_named(filmed, tmp_path):
    source = filmed("t.mp4")
    write_eaf(source / "t.eaf", {"S": ("anna", (0, 1000, "a")), "G": ("Anna", (0, 500, "A"))})
    with pytest.raises(SigndataError, match="G is Anna's, who has no sentence tier"):
        convert("elan", source, tmp_path / "out", sentences="S", glosses="G")
    with pytest.raises(SigndataError, match="fits no participant"):
        convert("elan", source, tmp_path / "out", sentences="S", cameras={"ana": "t"})


def test_keypoints_follow_the_front_cameras_clock_whenever_it_comes(filmed, tmp_path):
    source, out = filmed("side.mp4"), tmp_path / "out"
    (source / "t.pose").write_bytes(numbered_pose(range(60), 12))
    write_eaf(source / "t.eaf", {"S": (None, (1000, 2000, "a"))}, {"t.mp4": 3000, "side.mp4": 500})
    convert("elan", source, out, sentences="S")
    assert numbers(signdata.open(out)[0].keypoints.values) == list(range(48, 60))
    convert("elan", filmed("t.mp4"), out)
    (sample,) = signdata.open(out)
    assert indices(sample.frames()) == numbers(sample.keypoints.values) == list(range(40, 50))
    assert convert("elan", source, out).outcome == "unchanged"


@pytest.mark.parametrize(("frames", "rows"), [(20, "a,x,t,0,2\nb,y,t,4,6"), (60, "a,x,t,10,16")])
def test_keypoints_are_no_spans_own_just_by_their_length(filmed, tmp_path, frames, rows):
    source = filmed("t.mp4")
    (source / "t.pose").write_bytes(numbered_pose(range(frames), 10))
    (source / "samples.csv").write_text(f"id,text,video,start,end\n{rows}")
    convert("custom", source, tmp_path / "out")
    assert not any(sample.keypoints for sample in signdata.open(tmp_path / "out"))
    assert "t.pose" in reasons(tmp_path / "out", id="a", status="incomplete")


def test_keypoints_of_a_variable_rate_have_the_rate_of_their_span(filmed, tmp_path):
    source, kept = filmed("whole.mp4"), [*range(10), *range(30, 60)]
    options = ["-vf", "select='not(between(n,10,29))'", "-fps_mode", "passthrough"]
    subprocess.run(["ffmpeg", "-i", source / "whole.mp4", *options, source / "t.mp4"], check=True)
    (source / "t.pose").write_bytes(numbered_pose(kept, 10))
    (source / "t.srt").write_text("00:00:04,000 --> 00:00:06,000\nx")
    convert("subtitles", source, tmp_path / "out")
    (sample,) = signdata.open(tmp_path / "out")
    assert (numbers(sample.keypoints.values), sample.keypoints.fps) == (list(range(40, 60)), 10)


def test_tiers_end_with_the_video_that_has_the_files_name(filmed, tmp_path):
    tiers = {"S": (None, (5000, 8000, "a")), "G": (None, (5500, 6500, "A"), (7000, 7500, "B"))}
    write_eaf((source := filmed("t.mp4")) / "t.eaf", tiers)
    convert("elan", source, tmp_path / "out", sentences="S", glosses="G")
    (sample,) = signdata.open(tmp_path / "out")
    assert (sample.duration, sample.glosses) == (1, ["A"])
    assert spans(sample.tiers["G"]) == [(500, 1000, "A")]


def test_a_row_gets_the_offset_of_its_own_camera_among_namesakes(filmed, tmp_path):
    source = filmed("cam1/t.mp4", "cam2/t.mp4")
    write_eaf(
        source / "t.eaf", {"G": (None, (1000, 1500, "A"))}, {"cam1/t.mp4": 0, "cam2/t.mp4": 3000}
    )
    (source / "samples.csv").write_text("id,text,video,elan\na,x,cam2/t.mp4,t.eaf\n")
    convert("custom", source, tmp_path / "out")
    assert spans(signdata.open(tmp_path / "out")[0].tiers["G"]) == [(4000, 4500, "A")]


def test_subdivisions_keep_their_times_and_links_in_an_export(tmp_path):
    eaf = write_eaf(
        tmp_path / "plain.eaf", {"S": (None, (500, 3000, "a")), "G": (None, (0, 3000, "AB"))}
    )
    eaf.add_linguistic_type("shares", "Symbolic_Subdivision", timealignable=False)
    eaf.add_linguistic_type("parts", "Time_Subdivision")
    eaf.add_tier("M", "shares", "G")
    eaf.add_tier("P", "parts", "S")
    for label, start, end in (("A", 500, 1000), ("B", 1000, 3000)):
        eaf.add_ref_annotation("M", "G", 1000, label, next(iter(eaf.tiers["M"][1]), None))
        eaf.add_annotation("P", start, end, label)
    eaf.to_file(tmp_path / "t.eaf")
    convert("elan", tmp_path / "t.eaf", tmp_path / "out", sentences="S")
    export_elan(signdata.open(tmp_path / "out"), tmp_path / "elan")
    convert("custom", tmp_path / "elan", tmp_path / "back")
    assert spans(signdata.open(tmp_path / "back")[0].tiers["M"]) == [
        (0, 1000, "A"),
        (1000, 2500, "B"),
    ]
    tiers = pympi.Eaf(tmp_path / "elan/t_00000500.eaf").tiers
    (whole,), (first, second) = (tiers[name][0].values() for name in "SP")
    assert (first[0], first[1], second[1]) == (whole[0], second[0], whole[1])


def test_no_sentence_is_doubled_by_a_renamed_folder_or_an_export(source, tmp_path):
    convert("elan", source, out := tmp_path / "out", **OPTIONS)
    ids = list(signdata.open(out).ids)
    source = source.rename(tmp_path / "moved")
    (file := source / "talk.eaf").write_text(file.read_text().replace("home now", "home"))
    assert convert("elan", source, out, update=True).changes.changed["text"] == ids[:1]
    export_elan(signdata.open(out), source / "export")
    convert("elan", source, out, update=True)
    assert list(signdata.open(out).ids) == ids
    assert "it is an export" in reasons(out, status="rejected")
    file = source / f"export/{ids[1]}.eaf"
    file.write_text(file.read_text().replace('TIME_ORIGIN="500"', 'TIME_ORIGIN="600"'))
    with pytest.raises(SigndataError, match="another offset"):
        convert("elan", source / "export", out, update=True)
