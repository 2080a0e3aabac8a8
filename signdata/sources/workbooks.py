"""Excel workbooks as rows of text, each cell as its user sees it."""

from __future__ import annotations

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from signdata.errors import SigndataError
from signdata.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, MIB
from signdata.sources.documents import check_document_size, parse_xml

Rows = list[list[str]]

_ZIP, _OFFICE_97 = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
# What calamine's values do not tell: an id shown as 007, and a time typed as 1:30.
_SHAPING_FORMAT = re.compile(r"00+|\[?hh?\]?:mm(;@)?", re.IGNORECASE)
_BUILT_IN_FORMATS = {"20": "h:mm"}
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


class FailedFormula(str):
    """A cell that shows an error, such as ``#N/A``."""


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OFFICE_97))


def read_sheets(data: bytes, name: str) -> dict[str, Rows]:
    """The visible sheets of an ``.xlsx`` file by their titles, each from its cell A1."""
    import python_calamine as calamine

    check_document_size(len(data), name)
    if data.startswith(_OFFICE_97):
        raise SigndataError(
            f"{name} has a password, or is in Excel's old .xls format. "
            "Save it as .xlsx without a password, or as CSV UTF-8."
        )
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        size = sum(part.file_size for part in archive.filelist if part.filename.endswith(".xml"))
        if size > MAX_WORKBOOK_BYTES:
            raise SigndataError(
                f"{name} unpacks to {size / MIB:,.0f} MiB, and a workbook may unpack to "
                f"{MAX_WORKBOOK_BYTES // MIB} MiB. Save the table as CSV UTF-8."
            )
        parts, formats = _sheet_parts(archive, name), _shaping_formats(archive, name)
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        return {
            sheet.name: _rows(
                workbook.get_sheet_by_name(sheet.name, load_merged_cells=True),
                archive.read(parts[sheet.name]),
                formats,
                f"{name}, sheet {sheet.name}",
            )
            for sheet in workbook.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
            and sheet.visible == calamine.SheetVisibleEnum.Visible
        }
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, KeyError, EOFError) as error:
        raise SigndataError(
            f"{name} cannot be read as an Excel workbook ({error}). "
            "Save it again as .xlsx, or as CSV UTF-8."
        ) from None


def _sheet_parts(archive: zipfile.ZipFile, name: str) -> dict[str, str]:
    """Each sheet's file within the workbook."""
    relations = parse_xml(archive.read("xl/_rels/workbook.xml.rels"), name)
    targets = {relation.get("Id"): relation.get("Target", "") for relation in relations}
    return {
        sheet.attrib["name"]: "xl/" + targets[sheet.get(_RELATION)].removeprefix("/xl/")
        for sheet in parse_xml(archive.read("xl/workbook.xml"), name).iterfind("{*}sheets/*")
    }


def _shaping_formats(archive: zipfile.ZipFile, name: str) -> dict[int, str]:
    """By the number of the cell style that has them."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = parse_xml(archive.read("xl/styles.xml"), name)
    codes = _BUILT_IN_FORMATS | {
        each.attrib["numFmtId"]: each.attrib["formatCode"]
        for each in styles.iterfind("{*}numFmts/*")
    }
    used = (codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/*"))
    return {number: code for number, code in enumerate(used) if _SHAPING_FORMAT.fullmatch(code)}


def _rows(sheet: Any, xml: bytes, formats: dict[int, str], where: str) -> Rows:
    if b"<f>" in xml and (formula := _UNCALCULATED.search(xml)):
        raise SigndataError(
            f"{where}: the formula in {formula[1].decode()} has never been calculated. "
            "Open the file in a spreadsheet program and save it."
        )
    height, width = (last + 1 for last in sheet.end or (-1, -1))
    if height * width > MAX_SHEET_CELLS:
        raise SigndataError(
            f"{where} spans {height:,} rows and {width:,} columns, and a sheet may span "
            f"{MAX_SHEET_CELLS:,} cells. Delete any stray cell far from the table."
        )
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [[cell.strip() if type(cell) is str else _shown(cell) for cell in row] for row in values]
    for row, column, code in _formatted_cells(xml, formats):
        if row < height and column < width:
            rows[row][column] = _shaped(values[row][column], code) or rows[row][column]
    # A cell merged downwards, such as a signer's, is seen in each of its rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for below in rows[top + 1 : bottom + 1] if left < width else ():
            below[left] = rows[top][left]
    return rows


def _formatted_cells(xml: bytes, formats: dict[int, str]) -> Iterator[tuple[int, int, str]]:
    if not formats:
        return
    styles = "|".join(map(str, formats))
    for letters, row, style in re.findall(rf'c r="([A-Z]+)(\d+)" s="({styles})"'.encode(), xml):
        column = sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))
        yield int(row) - 1, column - 1, formats[int(style)]


def _shaped(value: object, code: str) -> str | None:
    if isinstance(value, float) and value.is_integer() and code.startswith("0"):
        return f"{int(value):0{len(code)}}"
    if isinstance(value, datetime.time | datetime.timedelta) and (text := _shown(value))[-3] == ":":
        return text.removesuffix(":00")
    return None


def _shown(value: Any) -> str:
    """Numbers keep the 15 digits that Excel does, since a format that rounds a time only hides."""
    match value:
        case float():
            return str(int(value)) if value.is_integer() else f"{value:.15g}"
        case bool():
            return str(value).upper()
        case datetime.time(hour=hours, minute=minutes, second=seconds, microsecond=rest):
            return _clock(3600 * hours + 60 * minutes + seconds + rest / 1e6)
        case datetime.timedelta():
            return _clock(value.total_seconds())
        case int() | datetime.date():
            return str(value)
    return FailedFormula(value.value)


def _clock(seconds: float) -> str:
    minutes, thousandths = divmod(round(1000 * abs(seconds)), 60_000)
    clock = f"{minutes // 60}:{minutes % 60:02}:{thousandths / 1000:06.3f}".removesuffix(".000")
    return f"-{clock}" if seconds < 0 else clock
