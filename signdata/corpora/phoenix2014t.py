"""RWTH-PHOENIX-Weather 2014T: German weather forecasts interpreted in German Sign Language.

The release is one tar.gz, with its tables behind 947,000 images::

    annotations/manual/PHOENIX-2014-T.{train,dev,test,train-complex-annotation}.corpus.csv
    features/fullFrame-210x260px/{train,dev,test}/<name>/images0001.png ...

Frames are found by the sample's name. The tables' `video` column is no guide: it names a `1/`
folder that the release lacks, so users have either made that folder or edited the column.
"""

import re
from collections.abc import Iterator

from signdata.corpora.reader import Entry, Found, Rejected, Role, Row, TableNames, TableReader
from signdata.errors import SigndataError
from signdata.schema import FRONT_VIEW, CorpusInfo, Sample, split_named
from signdata.sources import MissingColumnsError, TableRow, read_table
from signdata.video import is_video_name

_CITATION = """\
@inproceedings{camgoz2018neural,
  title     = {Neural Sign Language Translation},
  author    = {Camg{\\"o}z, Necati Cihan and Hadfield, Simon and Koller, Oscar and Ney, Hermann
               and Bowden, Richard},
  booktitle = {IEEE Conference on Computer Vision and Pattern Recognition (CVPR)},
  year      = {2018}
}"""

_REQUIRED = ("name", "speaker", "orth", "translation")
_OPTIONAL = ("video", "start", "end")

_FRAME = re.compile(r"images(\d{1,9})\.(?:png|jpe?g)", re.IGNORECASE)
_TABLE = re.compile(r"(.*(corpus|phoenix).*|train|dev|test)\.[ct]sv", re.IGNORECASE)
_OFFICIAL_TABLE = re.compile(r"(^|/)PHOENIX-2014-T\.(train|dev|test)(-complex-\w+)?\.corpus\.csv$")
_TABLE_NAMES = TableNames(_OFFICIAL_TABLE, folders_tell_split=False)
_BROADCAST = re.compile(r"\d\d[A-Z][a-z]+_20\d\d_[A-Z][a-z]+day_")
_RESIZED = re.compile(r"fullFrame-(?!210x260)")
_ORIGINAL_RANK, _RESIZED_RANK, _REPACKED_RANK = range(3)

_WITHOUT_T = "PHOENIX-2014 (without the T), another corpus, which has no translations"
_SIGNJOEY = "Signjoey features, which `signdata features import` adds to a converted data set"


class Phoenix2014T(TableReader):
    info = CorpusInfo(
        name="phoenix2014t",
        title="RWTH-PHOENIX-Weather 2014T",
        language="de",
        sign_language="gsg",
        licence="CC BY-NC-SA",
        citation=_CITATION,
        homepage="https://www-i6.informatik.rwth-aachen.de/~koller/RWTH-PHOENIX-2014-T/",
        published_counts={"train": 7096, "validation": 519, "test": 642},
        source_pattern=r"^(?P<source>.+)-\d+$",
    )
    expects = "phoenix-2014-T.v3.tar.gz, or a folder with PHOENIX-2014-T.<split>.corpus.csv"
    frame_rate = 25.0
    first_frame = 1

    def classify(self, name: str) -> Entry | None:
        folder, _, file = name.rpartition("/")
        if frame := _FRAME.fullmatch(file):
            sample = folder.removesuffix("/1").rpartition("/")[2]
            rank = _RESIZED_RANK if _RESIZED.search(folder) else _ORIGINAL_RANK
            return Entry(Role.VIDEO_FRAME, sample, int(frame[1]), FRONT_VIEW, rank)
        if _TABLE.fullmatch(file):
            return Entry(Role.TABLE, name)
        if ".avi_pid0_fn" in file:
            return Entry(Role.FOREIGN, _WITHOUT_T)
        if ".pami0." in file:
            return Entry(Role.FOREIGN, _SIGNJOEY)
        sorted_by_split = split_named(folder.rpartition("/")[2])
        if is_video_name(file) and (sorted_by_split or _BROADCAST.match(file)):
            return Entry(Role.VIDEO, file.rpartition(".")[0], rank=_REPACKED_RANK)
        return None

    def recognises(self, name: str) -> bool:
        file = name.rpartition("/")[2]
        telling = _BROADCAST.match(file) or _FRAME.fullmatch(file) or "phoenix" in file.lower()
        return bool(telling) and super().recognises(name)

    def read_tables(self, found: Found) -> Iterator[Row | Rejected]:
        names = sorted(found.names(Role.TABLE), key=_precedence)
        # The complex annotation repeats the training ids, so it adds to samples and makes none.
        richer: dict[str, tuple[str, TableRow]] = {}
        for name in names:
            for row in _rows(found, name):
                if isinstance(row, Rejected):
                    yield row
                elif not _is_complex(name):
                    _, extra = richer.pop(row["name"], (name, None))
                    yield _sample_row(row, name, extra)
                elif richer.setdefault(row["name"], (name, row))[1] is not row:
                    yield Rejected(name, "an earlier row has the same name.", row.line, row["name"])
        for name, row in richer.values():
            reason = "a complex annotation whose sample is not in PHOENIX-2014-T.train.corpus.csv."
            yield Rejected(name, reason, row.line, row["name"])


def _is_complex(table: str) -> bool:
    return "complex" in table.rpartition("/")[2].lower()


def _precedence(table: str) -> tuple[bool, bool, bool]:
    return not _is_complex(table), *_TABLE_NAMES.precedence(table)


def _rows(found: Found, name: str) -> Iterator[TableRow | Rejected]:
    try:
        table = read_table(found.read(name), name, _REQUIRED, _OPTIONAL, unquoted="|")
    except SigndataError as error:
        header = error.found if isinstance(error, MissingColumnsError) else []
        other = {"folder", "annotation"} <= {column.lower() for column in header}
        yield Rejected(name, f"a table of {_WITHOUT_T}." if other else str(error))
        return
    split = None if _is_complex(name) else _TABLE_NAMES.split(name)
    yield from (Rejected(name, bad.reason, bad.line, split=split) for bad in table.bad_rows)
    for row in table.rows:
        if row["name"] and (row["orth"] or row["translation"]):
            yield row
        else:
            empty = "orth and translation are" if row["name"] else "name is"
            yield Rejected(name, f"{empty} empty.", row.line, row["name"] or None, split)


def _sample_row(row: TableRow, table: str, richer: TableRow | None) -> Row:
    metadata = {column: cell for column, cell in row.cells.items() if column not in _REQUIRED}
    if richer:
        metadata |= {"complex_orth": richer["orth"], "complex_translation": richer["translation"]}
    sample = Sample(
        id=row["name"],
        split=_TABLE_NAMES.split(table),
        text=row["translation"] or None,
        language="de",
        signer=row["speaker"] or None,
        glosses=row["orth"].split(),
        metadata=metadata,
    )
    fields = {"text": "translation", "glosses": "orth", "signer": "speaker"}
    lacks = {what: f"{column} is empty." for what, column in fields.items() if not row[column]}
    return Row(sample, table, row.line, lacks=lacks)
