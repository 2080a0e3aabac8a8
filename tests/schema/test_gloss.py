import json
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signdata.schema import Gloss, GlossKind

KINDS = get_args(GlossKind)


@settings(max_examples=400)
@given(st.text("&#@ 0019가a:\n\b٣", max_size=9) | st.text(), st.sampled_from(KINDS))
def test_any_label_prints_back_as_it_was(label, kind):
    assert str(Gloss.parse(label, kind)) == label


@given(
    st.builds(
        Gloss,
        kind=st.just("type"),
        word=st.text("가나~/ a", min_size=1),
        variant=st.none() | st.integers(0, 999),
        note=st.none() | st.text("가#1 &"),
        changed_handshape=st.booleans(),
        cut_short=st.booleans(),
    )
)
def test_a_printed_gloss_parses_to_the_same_parts(gloss):
    assert Gloss.parse(str(gloss)) == gloss


@pytest.mark.parametrize(
    ("label", "parts", "productive"),
    [
        ("구름1", {"word": "구름", "variant": 1}, False),
        ("구름10", {"word": "구름", "variant": 10}, False),
        ("~/구름", {"word": "~/구름"}, False),
        ("구름0#", {"word": "구름", "variant": 0, "note": ""}, True),
        ("구름1##낮게", {"word": "구름", "variant": 1, "note": "#낮게"}, True),
        ("구름1@", {"word": "구름", "variant": 1, "cut_short": True}, True),
        (
            "&cloud2#low@",
            {
                "word": "cloud",
                "variant": 2,
                "note": "low",
                "changed_handshape": True,
                "cut_short": True,
            },
            True,
        ),
    ],
)
def test_parts_of_a_type(label, parts, productive):
    gloss = Gloss.parse(label)
    assert gloss == Gloss(kind="type", **parts)
    assert gloss.productive == productive


def test_the_kind_decides_not_the_spelling():
    assert Gloss.parse("007", "number").word == "007"
    spelled = Gloss.parse("G7#", "fingerspelling")
    assert (spelled.parent, spelled.variant, spelled.productive) == ("G7#", None, False)
    assert Gloss.parse("날짜:3월4일", "type").date is None


@pytest.mark.parametrize(
    ("label", "date", "complete", "possible"),
    [
        ("날짜:02월29일", (None, 2, 29), True, True),
        ("날짜:2031년3월", (2031, 3, None), True, True),
        ("날짜:0월31일", (None, 0, 31), False, True),
        ("날짜:00월4일", (None, 0, 4), False, True),
        ("날짜:4일", (None, None, 4), False, True),
        ("날짜:4월31일", (None, 4, 31), True, False),
        ("날짜:13월", (None, 13, None), True, False),
        ("날짜:5월0일", (None, 5, 0), True, False),
    ],
)
def test_dates(label, date, complete, possible):
    parsed = Gloss.parse(label, "dynamic_number").date
    assert (parsed, parsed.complete, parsed.possible) == (date, complete, possible)


def test_times_and_durations():
    def number(label):
        return Gloss.parse(label, "dynamic_number")

    assert number("시:08시5분").time == (8, 5) and number("시:08시5분").time.possible
    assert not number("시:3시61분").time.possible and not number("시:-2시").time.possible
    assert number("시간:2시간45분").duration == (2, 45) and number("시간:2시간45분").time is None
    assert number("시간:45분").duration == (None, 45)
    assert number("날짜:모름").date is None


def test_the_corpus_s_odd_glosses(real_data):
    labels = json.loads((real_data / "niasl2021/odd_glosses.json").read_bytes())
    for kind in KINDS:
        assert [str(Gloss.parse(label, kind)) for label in labels] == labels
    numbers = [Gloss.parse(label, "dynamic_number") for label in labels]
    moments = [gloss.date or gloss.time for gloss in numbers if gloss.date or gloss.time]
    assert (len(moments), sum(not moment.possible for moment in moments)) == (16, 7)
    assert sum(Gloss.parse(label).productive for label in labels) == sum(
        "#" in label or "@" in label for label in labels
    )
