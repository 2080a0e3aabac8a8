from pathlib import Path

import pympi
import pytest
from hypothesis import given
from hypothesis import strategies as st

import signdata
from signdata.errors import SigndataError
from signdata.export.elan import export_elan
from signdata.formats import elan
from signdata.formats.elan_writing import eaf_document
from signdata.schema import Annotation, Span
from signdata.schema.tiers import as_tiers
from tests.factories import make_dataset, make_sample

seconds = st.floats(-1, 30) | st.integers(0, 3000).map(lambda n: n / 1000)
annotations = st.builds(
    Annotation,
    start=seconds,
    end=seconds,
    label=st.text() | st.sampled_from(["]]>", "a\r\nb", "\x08", "\uffff", "&amp;", "<!DOCTYPE"]),
    kind=st.sampled_from([None, "type", "number"]),
    two_handed=st.booleans(),
    details=st.dictionaries(
        st.text(max_size=3), st.text(max_size=3) | st.integers(0, 9), max_size=2
    ),
)
names = st.text(max_size=4) | st.sampled_from(["text", "a", "a (2)", 'a"\t<'])


def document_of(tiers):
    from pydantic_core import to_json

    rows = [
        {
            "name": name,
            "annotations": [vars(a) | {"details": to_json(a.details).decode()} for a in tier],
        }
        for name, tier in tiers.items()
    ]
    sample = {"id": "a", "text": "A sentence", "glosses": [], "duration": None, "metadata": "{}"}
    return eaf_document(sample | {"tiers": rows}, []).encode()


def read_elan(data, name):
    return as_tiers(elan.read_elan(data, name).cut(Span()))


def spans(tier):
    return [(annotation.start, annotation.end, annotation.label) for annotation in tier]


def saved(eaf, folder):
    eaf.to_file(folder / "saved.eaf")
    return (folder / "saved.eaf").read_bytes()


@given(st.dictionaries(names, st.lists(annotations, max_size=4), max_size=3))
def test_any_tiers_come_back_equal(tiers):
    assert list(read_elan(document_of(tiers), "a.eaf").items()) == list(tiers.items())


def test_overlaps_go_to_a_further_tier(tmp_path):
    tier = [Annotation(start=0, end=2, label="A"), Annotation(start=1, end=1, label="B")]
    (tmp_path / "a.eaf").write_bytes(document_of({"hand": tier}))
    eaf = pympi.Eaf(tmp_path / "a.eaf")
    assert eaf.get_annotation_data_for_tier("hand") == [(0, 2000, "A")]
    assert eaf.get_annotation_data_for_tier("hand (2)") == [(1000, 1001, "B")]


def test_edits_win_over_what_the_export_remembered(tmp_path):
    signs = [Annotation(start=n, end=n + 0.5, label=f"S{n}", kind="type") for n in range(3)]
    folder = make_dataset(tmp_path / "data", [make_sample(tiers={"hand": signs}, glosses=["X"])])
    export_elan(signdata.open(folder), tmp_path / "out")
    path = tmp_path / "out" / "s000.eaf"
    path.write_text(path.read_text().replace(">S0<", ">RESPELLED<").replace('"1500"', '"1800"'))
    eaf = pympi.Eaf(path)
    eaf.remove_annotation("hand", 2200)
    eaf.add_annotation("hand", 5000, 6000, "NEW")
    eaf.remove_all_annotations_from_tier("glosses")
    eaf.add_annotation("glosses", 100, 200, "X")

    tiers = read_elan(saved(eaf, tmp_path), "a.eaf")
    assert list(tiers) == ["glosses", "hand"]
    assert spans(tiers["hand"]) == [(0, 0.5, "RESPELLED"), (1, 1.8, "S1"), (5, 6, "NEW")]
    assert [annotation.kind for annotation in tiers["hand"]] == ["type", "type", None]


def eaf(body, slots='<TIME_SLOT TIME_SLOT_ID="s" TIME_VALUE="0"/>'):
    slots += '<TIME_SLOT TIME_SLOT_ID="e" TIME_VALUE="3000"/>'
    slots += '<TIME_SLOT TIME_SLOT_ID="u"/><TIME_SLOT TIME_SLOT_ID="v"/>'
    content = f"<TIME_ORDER>{slots}</TIME_ORDER>{body}"
    return f"<ANNOTATION_DOCUMENT>{content}</ANNOTATION_DOCUMENT>".encode()


def tier(name, *members, parent=None):
    reference = f'PARENT_REF="{parent}"' if parent else ""
    return f'<TIER TIER_ID="{name}" {reference}>{"".join(members)}</TIER>'


def node(tag, key, attributes):
    value = f"<ANNOTATION_VALUE>{key}</ANNOTATION_VALUE>"
    return f'<ANNOTATION><{tag} ANNOTATION_ID="{key}" {attributes}>{value}</{tag}></ANNOTATION>'


def aligned(key, start, end):
    return node("ALIGNABLE_ANNOTATION", key, f'TIME_SLOT_REF1="{start}" TIME_SLOT_REF2="{end}"')


def referring(key, parent, previous=None):
    after = f'PREVIOUS_ANNOTATION="{previous}"' if previous else ""
    return node("REF_ANNOTATION", key, f'ANNOTATION_REF="{parent}" {after}')


def test_dependent_tiers_take_their_times_from_their_parents():
    parts = aligned("b", "u", "v"), aligned("a", "s", "u"), aligned("c", "v", "e")
    tiers = read_elan(
        eaf(
            tier("note", referring("n", "y"), parent="morph")
            + tier("morph", referring("y", "b", "x"), referring("x", "b"), parent="sign")
            + tier("sign", *parts, parent="sentence")
            + tier("sentence", aligned("all", "s", "e"))
        ),
        "a.eaf",
    )
    assert spans(tiers["sign"]) == [(0, 1, "a"), (1, 2, "b"), (2, 3, "c")]
    assert spans(tiers["morph"]) == [(1, 1.5, "x"), (1.5, 2, "y")]
    assert spans(tiers["note"]) == [(1.5, 2, "n")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<annotations/>", "not an ELAN file"),
        (eaf(tier("a", aligned("x", "s", "e")))[:-30], "not valid XML"),
        (eaf(tier("a", aligned("x", "s", "u"))), "time slot u"),
        (eaf(tier("a", aligned("x", "e", "s"))), "ends before it starts"),
        (eaf(tier("a", referring("x", "y"), referring("y", "x"))), "none that has a time"),
        (eaf(tier("a") + tier("a")), "two tiers"),
        (eaf(tier("a", aligned("x", "s", "e"), aligned("x", "s", "e"))), "two annotations"),
        (
            eaf(tier("a", aligned("x", "s", "e")) + tier("b", referring("x", "x"))),
            "two annotations",
        ),
        (eaf("", '<TIME_SLOT TIME_SLOT_ID="s" TIME_VALUE="1,5"/>'), "whole number"),
        (eaf('<HEADER TIME_UNITS="PAL-frames"/>'), "PAL-frames"),
        (eaf("<TIER/>"), "TIER_ID"),
    ],
)
def test_a_bad_file_is_explained(data, cause):
    with pytest.raises(SigndataError, match=rf"a\.eaf.*{cause}"):
        read_elan(data, "a.eaf")


def test_real_files_read_as_pympi_reads_them(real_data):
    paths = sorted(Path(real_data, "elan").glob("*.eaf"))
    assert len(paths) == 2
    for path in paths:
        theirs = pympi.Eaf(path)
        assert {name: spans(tier) for name, tier in read_elan(path.read_bytes(), "a").items()} == {
            name: [
                (start / 1000, end / 1000, value)
                for start, end, value in sorted(theirs.get_annotation_data_for_tier(name))
            ]
            for name in theirs.get_tier_names()
        }
