"""Downloads as named files, whether they lie in folders or archives, and the text inside them."""

from signdata.sources.documents import (
    check_document_size,
    check_nesting,
    decode_text,
    parse_json,
    parse_xml,
)
from signdata.sources.tables import BadRow, MissingColumnsError, Table, TableRow, read_table

__all__ = [
    "BadRow",
    "MissingColumnsError",
    "Table",
    "TableRow",
    "check_document_size",
    "check_nesting",
    "decode_text",
    "parse_json",
    "parse_xml",
    "read_table",
]
