"""One sample's view as a single HTML document that needs no server."""

import base64
import hashlib
import html
import json
import re
from importlib.resources import files
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import orjson

from signdata.display.payload import sample_payload
from signdata.display.playback import encoded
from signdata.schema import Clip

if TYPE_CHECKING:
    from signdata.store import StoredSample

CONTENT_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
ASSETS = {
    file.name: file.read_text(encoding="utf-8")
    for file in files("signdata.display").joinpath("static").iterdir()
    if PurePath(file.name).suffix in CONTENT_TYPES
}

_PAGE_HEIGHT = 720
_NOTEBOOK_HEIGHT = 360  # Pixels of video; notebooks keep every output in their file.


def notebook_html(sample: "StoredSample") -> str:
    """The page in a frame that can reach neither the notebook nor the network."""
    page = sample_page(sample, {"title": "", "facts": []}, None, _NOTEBOOK_HEIGHT)
    height = 620 + 28 * min(len(sample.tiers), 10)
    return (
        f'<iframe sandbox="allow-scripts" title="{html.escape(sample.id)}" '
        f'style="width: 100%; height: {height}px; border: 0" srcdoc="{html.escape(page)}"></iframe>'
    )


def sample_page(
    sample: "StoredSample",
    heading: dict[str, Any],
    translation: str | None,
    height: int = _PAGE_HEIGHT,
) -> str:
    """The whole page, with its video inside at no more than `height` pixels."""

    def embed(view: str, clip: Clip) -> dict[str, Any]:
        return {"data": base64.b64encode(encoded(clip, height)).decode()}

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
