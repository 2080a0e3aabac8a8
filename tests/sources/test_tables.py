import csv
import datetime
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from signdata.errors import SigndataError
from signdata.sources import MissingColumnsError, read_table

CLEAN = 'ID\tTEXT\na\t"Well, ""no""; or|yes"\nb\tit\u00e2\u0080\u0099s\u0085 on\n'
ROWS = [
    {"id": "a", "text": 'Well, "no"; or|yes'},
    {"id": "b", "text": "it\u00e2\u0080\u0099s\u0085 on"},
]


def read(text, **options):
    return read_table(text.encode(), "t.csv", ["id", "text"], ["start_time"], **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        *(CLEAN.replace("\t", separator) for separator in (",", ";", "|", ", ")),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n\t\n"),
        CLEAN.replace("\n", "\t\n"),
        CLEAN.rstrip("\n"),
        'My "best, final table\n\n' + CLEAN,
        "sep=\t\n" + CLEAN,
        CLEAN.replace("ID\tTEXT", '" Id "\t"text"'),
        CLEAN.replace("\nb", "\n\ufeffID\tTEXT\nb"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(text):
    assert [row.cells for row in read(text).whole()] == ROWS


def test_rows_know_their_lines_and_keep_unknown_columns():
    table = read('Title\n,Start Time,id,text,Mood\n0,1,a,"two\nlines",ok\n\n1,2,b,x,\n')
    assert table.columns == ["column 1", "start_time", "id", "text", "Mood"]
    assert [(row.line, row["text"]) for row in table.rows] == [(3, "two\nlines"), (6, "x")]


def test_unquoted_applies_only_to_the_named_separator():
    assert read('id|text\na|"so" it is\n', unquoted="|").rows[0]["text"] == '"so" it is'
    assert read('id,text\na,"so, it is"\n', unquoted="|").rows[0]["text"] == "so, it is"
    assert read('"id"|"text"\n"a"|"so"\n', unquoted="|").rows[0]["text"] == "so"


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("b", "1 cells and the header 2"),
        ("b,one,two", "3 cells and the header 2"),
        ('b,"never closed', "quotation mark"),
        ('b,"closed" early', "quotation mark"),
        pytest.param("b," + "x" * 200_000, "too long", id="long"),
    ],
)
def test_a_bad_row_is_set_aside_and_costs_no_other(row, reason):
    table = read(f'id,text\na,x\n{row}\nc,5 feet 2" tall\nd,z\n')
    assert [row["id"] for row in table.rows] == ["a", "c", "d"]
    assert [bad.line for bad in table.bad_rows] == [3]
    with pytest.raises(SigndataError, match=f"t.csv, line 3: .*{reason}"):
        table.whole()


@pytest.mark.parametrize("lines", ['b,"Hello.\nWell, it rains."', 'b,"never closed\nc,5 feet 2"'])
def test_what_may_be_one_row_or_two_is_read_as_neither(lines):
    table = read(f"id,text\na,x\n{lines}\nd,z\n")
    assert [row["id"] for row in table.rows] == ["a", "d"]
    assert [bad.line for bad in table.bad_rows] == [3, 4]
    with pytest.raises(SigndataError, match=r"lines 3 to 4 are either one row .* or several"):
        table.whole()


def test_rows_that_each_swallow_all_the_rest_do_not_each_read_it(monkeypatch):
    fed, reader = [], csv.reader

    def counting(lines, **options):
        return reader((fed.append(line) or line for line in lines), **options)

    monkeypatch.setattr(csv, "reader", counting)
    table = read("id,text\n" + 'a","b\n' * 500 + 'c,"two\nlines"\n')
    assert (len(table.bad_rows), table.rows[0]["text"]) == (500, "two\nlines")
    assert len(fed) < 3 * 500


def test_a_row_above_the_header_is_not_taken_for_a_title():
    table = read("Weather,\na,x\nid,text\nb,y\n")
    assert [bad.line for bad in table.bad_rows] == [2]


def test_another_table_is_named_by_its_header():
    with pytest.raises(MissingColumnsError, match="no column text") as refusal:
        read("id|folder|signer|annotation\na|b|c|d\n")
    assert refusal.value.found == ["id", "folder", "signer", "annotation"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"id,text,ID\n", "more than one column is called id"),
        ("id,text\na,für\n".encode("latin-1"), "line 2: byte 0xFC is not UTF-8"),
        ("id,text\n".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_an_unreadable_table_gets_its_cause(data, message):
    with pytest.raises(SigndataError, match=message):
        read_table(data, "t.csv", ["id", "text"])


@given(
    st.lists(st.text(' ab",;|\t\n오', min_size=1).map(str.strip).filter(bool), max_size=5),
    st.sampled_from("\t,;|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_saves_is_read_back(texts, separator, quoting):
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator, quoting=quoting).writerows(
        [("id", "text"), *enumerate(texts)]
    )
    table = read(saved.getvalue())
    found = {int(row["id"]): row["text"] for row in table.rows}
    for number, text in enumerate(texts):
        first, second, *_ = [*text.split("\n"), ""]
        two_rows = separator not in first and second.count(separator) == 1
        assert found.pop(number, None) == (None if two_rows else text)
    assert not found
    assert all("either one row" in bad.reason for bad in table.bad_rows)


@pytest.mark.parametrize("padding", ["", ",,"])
def test_a_comma_in_the_text_is_noticed_although_the_last_cell_is_empty(padding):
    lines = ["id,text,signer,glosses", "a,Hello,p1,", "b,Hello, my friend,p1,"]
    table = read("".join(f"{line}{padding}\n" for line in lines))
    assert [row["id"] for row in table.rows] == ["a"]
    assert [bad.line for bad in table.bad_rows] == [3]
    assert f"{5 + len(padding)} cells and the header {4 + len(padding)}" in table.bad_rows[0].reason


@pytest.mark.parametrize(
    ("cells", "texts"),
    [
        (['"Stop," he said.', '"Why?"', 'A "b" c'], None),
        (['"Never closed', "plain", '"Stop," he said, "now"'], None),
        (['"Stop," he said.', '"A ""b"" c"'], ['"Stop," he said.', 'A "b" c']),
        (['"Well, no"', "plain"], ["Well, no", "plain"]),
    ],
)
def test_between_tabs_quotation_marks_are_text_unless_they_quote(cells, texts):
    table = read("id\ttext\tsigner\n" + "".join(f"a\t{cell}\tp1\n" for cell in cells))
    assert [row["text"] for row in table.whole()] == (texts or cells)


@pytest.mark.parametrize(
    ("renamed", "cells"),
    [
        ({"text": "sentence"}, {"id": "a", "text (the table's own)": "b", "text": "c"}),
        ({"id": "text", "text": "id"}, {"text": "a", "id": "b", "SENTENCE": "c"}),
        ({"video": "id"}, {"video": "a", "id": "a", "text": "b", "SENTENCE": "c"}),
        (
            {"Start Time": "SENTENCE", "x": "SENTENCE"},
            {"id": "a", "text": "b", "start_time": "c", "x": "c"},
        ),
    ],
)
def test_their_columns_appear_under_our_names(renamed, cells):
    table = read("Title\nid,text,SENTENCE\na,b,c\n", renamed=renamed)
    assert ([row.cells for row in table.whole()], table.columns) == ([cells], list(cells))


def test_a_renamed_column_must_be_there():
    with pytest.raises(
        MissingColumnsError, match=r"no column PHRASE.*id, text, SENTENCE.*--column"
    ):
        read("id,text,SENTENCE\na,b,c\n", renamed={"text": "PHRASE"})


def workbook(edit=lambda book: None, **sheets):
    book = openpyxl.Workbook()  # Its first sheet stays empty.
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(saved := io.BytesIO())
    return read_table(saved.getvalue(), "t.xlsx", ["id", "text"])


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (1, "General", "1"),
        (20240131123456, "0", "20240131123456"),
        (335, "00000", "00335"),
        (0.1 + 0.2, "General", "0.3"),
        (12.345, "0.0", "12.345"),
        (True, "General", "TRUE"),
        (" 007\n오 ", "@", "007\n오"),
        (datetime.time(0, 1, 2, 500_000), "mm:ss.0", "0:01:02.500"),
        (datetime.time(1, 30), "h:mm", "1:30"),
        (datetime.time(1, 30), "h:mm:ss", "1:30:00"),
        (datetime.timedelta(hours=25, minutes=3), "[h]:mm", "25:03"),
        (datetime.date(2024, 1, 31), "dd/mm/yyyy", "2024-01-31"),
    ],
)
def test_a_workbook_s_cells_are_what_its_user_sees(value, number_format, text):
    def edit(book):
        book["rows"]["C4"].number_format = number_format

    table = workbook(edit, rows=[[], ["A title"], [None, "ID", "Text"], [None, "a", value]])
    assert [(row.line, row["id"], row["text"]) for row in table.whole()] == [(4, "a", text)]


def test_merged_cells_fill_their_rows_and_faulty_rows_are_set_aside():
    rows = [["id", "text", "x"], ["a", "one", "#N/A"], ["b"], ["c", "#N/A"], ["d", "x", "", "y"]]
    table = workbook(lambda book: book["rows"].merge_cells("B2:B3"), rows=rows)
    assert [(row["id"], row["text"]) for row in table.rows] == [("a", "one"), ("b", "one")]
    assert [bad.line for bad in table.bad_rows] == [4, 5]
    assert "text shows #N/A" in table.bad_rows[0].reason


def test_of_several_sheets_only_a_lone_table_is_read():
    rows = [["id", "text"], ["a", "one"]]
    assert len(workbook(notes=[["Made in May"]], rows=rows).whole()) == 1
    for other in (rows, [["ID", "sentence"]], [["b", "two"]]):
        with pytest.raises(SigndataError, match="each of the sheets train, dev"):
            workbook(train=rows, dev=other)
    hidden = workbook(lambda book: setattr(book["a"], "sheet_state", "hidden"), a=rows[:1], b=rows)
    assert len(hidden.whole()) == 1


def test_an_unreadable_workbook_gets_its_cause(monkeypatch):
    rows = [["id", "text"], ["a", "one"]]
    with pytest.raises(SigndataError, match="formula in B2 has never been calculated"):
        workbook(rows=[rows[0], ["a", "=A2"]])
    for data, cause in [(b"PK\x03\x04 cut", "cannot be read"), (b"\xd0\xcf\x11\xe0", "password")]:
        with pytest.raises(SigndataError, match=cause):
            read_table(data, "t.xlsx", ["id"])
    for limit, cause in [("SHEET_CELLS", "spans 2 rows"), ("WORKBOOK_BYTES", "unpacks to")]:
        monkeypatch.setattr(f"signdata.sources.workbooks.MAX_{limit}", 3)
        with pytest.raises(SigndataError, match=cause):
            workbook(rows=rows)
