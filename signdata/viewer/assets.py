"""The page's own files, by name."""

from importlib.resources import files
from pathlib import PurePath

CONTENT_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}

ASSETS = {
    file.name: file.read_text(encoding="utf-8")
    for file in files("signdata.viewer").joinpath("static").iterdir()
    if PurePath(file.name).suffix in CONTENT_TYPES
}
