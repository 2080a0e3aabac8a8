"""Writes the JSON Schemas in this folder from the Pydantic models. Run `make schemas`."""

import json
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from signdata.corpora.niasl2021 import Label
from signdata.schema import Manifest, Sample

FOLDER = Path(__file__).parent
_MODELS: dict[str, Any] = {"niasl2021": Label, "sample": Sample, "manifest": Manifest}


def schemas() -> dict[str, dict[str, Any]]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"{name}.schema.json": dialect | TypeAdapter(model).json_schema()
        for name, model in _MODELS.items()
    }


if __name__ == "__main__":
    for file, schema in schemas().items():
        text = json.dumps(schema, indent=2, ensure_ascii=False)
        (FOLDER / file).write_text(f"{text}\n", encoding="utf-8")
