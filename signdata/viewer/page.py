"""One sample's view as a single HTML document that needs no server."""

import base64
import hashlib
import html
import json
import re
from pathlib import Path
from typing import Any

import orjson

from signdata import atomic
from signdata.errors import UsageError
from signdata.schema import Clip, Sample
from signdata.store import Corpus
from signdata.viewer.assets import ASSETS, CONTENT_TYPES
from signdata.viewer.payload import corpus_heading, sample_payload
from signdata.viewer.playback import encoded
from signdata.viewer.translations import read_translations

_PAGE_HEIGHT = 720
_NOTEBOOK_HEIGHT = 360  # Pixels of video; notebooks keep every output in their file.


def write_page(corpus: Corpus, sample_id: str, out: Path, run: Path | None = None) -> None:
    """Save the view of one sample, with its video inside."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The page is one HTML file: end {out} with .html.")
    translation = read_translations(run, corpus).get(sample_id) if run else None
    heading = corpus_heading(corpus.manifest.corpus)
    atomic.write_text(out, _document(corpus[sample_id], heading, translation, _PAGE_HEIGHT))


def notebook_html(sample: Sample) -> str:
    """The same view in a frame that can reach neither the notebook nor the network."""
    page = _document(sample, {"title": "", "facts": []}, None, _NOTEBOOK_HEIGHT)
    height = 620 + 28 * min(len(sample.tiers), 10)
    return (
        f'<iframe sandbox="allow-scripts" title="{html.escape(sample.id)}" '
        f'style="width: 100%; height: {height}px; border: 0" srcdoc="{html.escape(page)}"></iframe>'
    )


def _document(sample: Sample, heading: dict[str, Any], translation: str | None, height: int) -> str:
    def embed(view: str, clip: Clip) -> dict[str, Any]:
        return {"data": base64.b64encode(encoded(clip, height)).decode(), "start": 0}

    saved = {"corpus": heading, "sample": sample_payload(sample, embed, translation)}
    # Without "<", no text can close the element that holds it.
    data = orjson.dumps(saved).decode().replace("<", "\\u003c")
    before, _, after = re.split(r"<!-- /?assets -->", ASSETS["index.html"])
    after = re.sub(r"<!-- browser -->.*?<!-- /browser -->", "", after, flags=re.DOTALL)
    return f'{before}{_head()}<script type="application/json" id="saved">{data}</script>{after}'


def _head() -> str:
    """The styles and modules as data addresses, and a policy that allows nothing else."""
    modules = {name: _data_address(name) for name in sorted(ASSETS) if name.endswith(".js")}
    scripts = {"importmap": json.dumps({"imports": modules}), "module": 'import "app.js";'}
    digests = (base64.b64encode(hashlib.sha256(s.encode()).digest()) for s in scripts.values())
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests)
    policy = (
        f"default-src 'none'; script-src data: {allowed}; style-src data:; img-src data:; "
        "media-src blob:"
    )
    return "\n".join(
        [
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            f'<link rel="icon" href="{_data_address("icon.svg")}">',
            f'<link rel="stylesheet" href="{_data_address("theme.css")}">',
            f'<link rel="stylesheet" href="{_data_address("viewer.css")}">',
            *(f'<script type="{kind}">{code}</script>' for kind, code in scripts.items()),
        ]
    )


def _data_address(name: str) -> str:
    # Nothing is relative to a data address, so modules find each other in the import map.
    source = ASSETS[name].replace(' from "./', ' from "')
    kind = CONTENT_TYPES[Path(name).suffix]
    return f"data:{kind};charset=utf-8;base64,{base64.b64encode(source.encode()).decode()}"
