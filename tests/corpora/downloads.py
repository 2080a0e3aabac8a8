"""A small download of every corpus, and ways to look at what was made of it."""

import csv
import io
import json
from dataclasses import replace

from signdata import demo
from signdata.demo.archives import write_folder, write_zip
from signdata.video import encode_frames

FRAMES = 4
_FILMS = {}  # H.264 encoding is not repeatable, and both packings must hold the same bytes.


def table(header, rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows([header, *rows])
    return text.getvalue().encode()


def _encoded(film):
    return _FILMS.setdefault(film.tobytes(), encode_frames(film, 25))


def write_custom(folder, *, packing, frames, **counts):
    tables = demo.write_phoenix2014t(
        folder.with_suffix(".tables"), video=None, frames=frames, **counts
    )
    examples = tables.examples
    files = [(f"mine/clips/{e.id}.mp4", _encoded(e.take.film())) for e in examples]
    rows = [
        (e.id, e.split, e.text, e.signer, " ".join(e.glosses), f"clips/{e.id}.mp4")
        for e in examples
    ]
    header = ("id", "split", "text", "signer", "glosses", "video")
    files.append(("mine/samples.csv", table(header, rows)))
    if packing == "archives":
        write_zip(folder / "mine.zip", files)
    else:
        write_folder(folder, files)
    return replace(tables, root=folder)


def write_download(corpus, folder, packing="folder", **options):
    """A new corpus joins the contract suite by having `write_<name>` in `signdata.demo`."""
    write = write_custom if corpus == "custom" else getattr(demo, f"write_{corpus}")
    return write(
        folder, packing=packing, **{"train": 3, "validation": 2, "frames": FRAMES} | options
    )


def files_under(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def sample_shards(folder):
    """With their dates, so that a shard written again counts as changed."""
    paths = (path for path in folder.glob("*/data-*.arrow") if path.parent.name != "video")
    return {
        path.relative_to(folder): (path.read_bytes(), path.stat().st_mtime_ns) for path in paths
    }


def report(folder, **wanted):
    lines = map(json.loads, (folder / "report.jsonl").read_bytes().splitlines())
    return [line for line in lines if all(line.get(key) == wanted[key] for key in wanted)]


def reasons(folder, **wanted):
    return " ".join(
        reason for line in report(folder, **wanted) for reason in line.get("reasons", [])
    )
