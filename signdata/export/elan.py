"""An ELAN file for each sample, linked to its video."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from signdata.export.batches import Batch, write_batches
from signdata.export.eaf import Media, eaf_document
from signdata.export.elan_videos import Link, video_links
from signdata.export.folder import new_folder
from signdata.export.names import file_stems
from signdata.export.spreadsheet import SAMPLE_TABLE, sample_table, write_spreadsheet
from signdata.jobs import Engine
from signdata.store import Corpus
from signdata.store.files import cut

_MIME_TYPES = {".mp4": "video/mp4", ".mov": "video/quicktime", ".mpg": "video/mpeg"}
_FILE_BYTES = 20_000
_BATCH_ROWS = 500


def export_elan(
    corpus: Corpus, out: Path, unpack_video: bool = True, engine: Engine | None = None
) -> int:
    """Write the files and `samples.csv` to a new folder, and return how many `.eaf` files.

    Linked video files stay where they are. ELAN cannot play frames, nor video inside a shard, so
    with `unpack_video` those become files under `videos/`.
    """
    corpus.require_samples()
    names = [f"{stem}.eaf" for stem in file_stems(corpus.ids)]
    home = out.resolve()
    sizes = np.full(len(corpus), _FILE_BYTES)
    with new_folder(out) as folder:
        links = video_links(corpus, folder if unpack_video else None, engine)
        batches = (
            Batch(corpus.rows[run], int(sizes[run].sum()), (folder, home, names[run], links[run]))
            for run in cut(sizes, _BATCH_ROWS * _FILE_BYTES, _BATCH_ROWS)
        )
        write_batches(corpus, _write_files, batches, engine)

        table = sample_table(corpus).append_column("elan", pa.array(names))
        main = [own[0] if own else Link("", None, None) for own in links]
        for name, cells in zip(("video", "start", "end"), zip(*main, strict=True), strict=True):
            table = table.append_column(name, pa.array(cells))
        write_spreadsheet(folder / SAMPLE_TABLE, table.column_names, [table], ",")
    return len(corpus)


def _write_files(
    corpus: Corpus, folder: Path, home: Path, names: list[str], links: list[list[Link]]
) -> None:
    columns = (corpus.column(name).to_pylist() for name in ("tiers", "text", "glosses", "duration"))
    for name, own, tiers, text, glosses, duration in zip(names, links, *columns, strict=True):
        timed = {annotation["label"] for tier in tiers for annotation in tier["annotations"]}
        captions = {"text": text, "glosses": not timed.issuperset(glosses) and " ".join(glosses)}
        captions = {title: caption for title, caption in captions.items() if caption}
        document = eaf_document(tiers, captions, duration, [_media(link, home) for link in own])
        (folder / name).write_bytes(document.encode())


def _media(link: Link, home: Path) -> Media:
    """ELAN's addresses are plain paths after `file://`, with nothing percent-encoded."""
    path = home / link.path
    relative = path.name
    with suppress(ValueError):  # On Windows, another drive has no relative path.
        relative = Path(os.path.relpath(path, home)).as_posix()
    return Media(
        url=f"file:///{path.as_posix().lstrip('/')}",
        relative_url=relative if relative.startswith("../") else f"./{relative}",
        mime_type=_MIME_TYPES.get(path.suffix.lower(), "video/*"),
        start=link.start or 0,
    )
