import pytest

from signdata.errors import SigndataError
from signdata.limits import MAX_DOCUMENT_BYTES, MAX_NESTING
from signdata.sources import parse_json, parse_xml


def test_a_byte_order_mark_and_blank_lines_change_nothing():
    assert parse_json('\ufeff\r\n{"오늘": [1]}\r\n'.encode(), "a") == {"오늘": [1]}
    assert parse_xml('\ufeff\r\n<?xml version="1.0"?><a>오늘</a>'.encode(), "a").text == "오늘"


@pytest.mark.parametrize(
    ("parse", "opening", "closing"), [(parse_json, b"[", b"]"), (parse_xml, b"<a>", b"</a>")]
)
def test_nesting_is_accepted_up_to_the_limit(parse, opening, closing):
    assert len(parse(opening * MAX_NESTING + closing * MAX_NESTING, "a")) == 1
    for depth in (MAX_NESTING + 1, 10_000):
        with pytest.raises(SigndataError, match=r"nested|depth|recursion"):
            parse(opening * depth + closing * depth, "a")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_entities_are_never_expanded(encoding):
    document = '<!DOCTYPE a [<!ENTITY b "grown">]><a>&b;</a>'
    with pytest.raises(SigndataError, match=r"DOCTYPE|UTF-8"):
        parse_xml(document.encode(encoding), "a.xml")


@pytest.mark.parametrize(
    ("parse", "data", "message"),
    [
        (parse_json, b'{"a":\n[1,', "line 2.*not valid JSON"),
        (parse_json, b" \n", "is empty"),
        (parse_xml, b"<a><b></a>", "not valid XML"),
        (parse_xml, b"<a>", "not valid XML"),
    ],
)
def test_a_broken_document_is_named(parse, data, message):
    with pytest.raises(SigndataError, match=f"the-file.*{message}"):
        parse(data, "the-file")


def test_an_oversized_document_is_refused_unread():
    with pytest.raises(SigndataError, match="may hold 128 MiB"):
        parse_json(bytes(MAX_DOCUMENT_BYTES + 1), "a.json")
