"""Searching and filtering a data set's index."""

import math
import re
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from signdata.errors import UsageError
from signdata.store import Corpus
from signdata.viewer.word_index import WordIndex

PAGE_SIZE = 50

_SHOWN = ("id", "text", "language", "split", "duration", "glosses")
_WORD = re.compile(r'"([^"]+)"|([^\s"]+)')
_LONGEST_QUERY = 300
_NAMED = {"split": "Split", "signer": "Signer", "category": "Category"}
_FLAGS = {
    "has_video": ("Video", "With video", "Without"),
    "synthetic": ("Text", "Synthetic", "Not synthetic"),
    "studio": ("Place", "Studio", "Crowd"),
    "complete_dates": ("Dates", "Complete", "Incomplete"),
}
_DURATIONS = {"min_duration": "At least (s)", "max_duration": "At most (s)"}

Positions = NDArray[np.int64]
Choices = tuple[tuple[str, str], ...]


def page_holding(found: Positions, position: int) -> int | None:
    places = np.flatnonzero(found == position)
    return int(places[0]) // PAGE_SIZE + 1 if len(places) else None


class Catalogue:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._columns = {name: self._column(name) for name in _SHOWN}
        # Turning a page, or typing one more word, then repeats no work.
        self._matching = lru_cache(maxsize=32)(self._match)
        self._selected = lru_cache(maxsize=8)(self._select)

    def find(self, query: str, field: str, choices: Mapping[str, str]) -> Positions:
        """The samples that pass the filters and hold every word of the query."""
        if field not in ("", "text", "gloss", "id"):
            raise UsageError(f"{field!r} cannot be searched; text, gloss and id can.")
        if len(query) > _LONGEST_QUERY:
            raise UsageError(f"A search may have {_LONGEST_QUERY} characters. Shorten this one.")
        words = tuple(
            quoted or bare for quoted, bare in _WORD.findall(query) if bare or quoted.strip()
        )
        chosen = tuple(
            (f["name"], choices[f["name"]]) for f in self.filters if f["name"] in choices
        )
        return self._matching(words, field, chosen)

    def page(self, found: Positions, page: int) -> dict[str, Any]:
        pages = max(1, math.ceil(len(found) / PAGE_SIZE))
        page = min(max(page, 1), pages)
        shown = pa.array(found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE])
        rows = pa.table({name: column.take(shown) for name, column in self._columns.items()})
        return {"total": len(found), "page": page, "pages": pages, "rows": rows.to_pylist()}

    @cached_property
    def filters(self) -> list[dict[str, Any]]:
        """Those that can tell these samples apart."""
        options: dict[tuple[str, str], list[tuple[str, str]] | None] = {}
        for name, title in _NAMED.items():
            if len(values := self._distinct(name)) > 1:
                ordered = self._corpus.splits if name == "split" else sorted(filter(None, values))
                options[name, title] = [(value, value) for value in ordered]
        if len(kinds := {kind and kind[:2] for kind in self._distinct("keypoint_kind")}) > 1:
            options["keypoints", "Keypoints"] = [(k, k.upper()) for k in sorted(kinds - {None})]
        for name, (title, yes, no) in _FLAGS.items():
            if len(self._distinct(name)) > 1:
                options[name, title] = [("yes", yes), ("no", no)]
        if self._distinct("translations") - {None, 1}:
            twins = [("one_to_one", "Only one exists"), ("one_per_text", "First of each text")]
            options["translations", "Translations"] = twins
        if repairs := sorted(self._column("repairs").flatten().unique().to_pylist()):
            options["repair", "Repair"] = [(kind, kind.replace("_", " ")) for kind in repairs]
        if self._columns["duration"].null_count < len(self._corpus):
            options |= dict.fromkeys(_DURATIONS.items())
        return [
            {"name": name, "title": title, "options": choices}
            for (name, title), choices in options.items()
        ]

    @cached_property
    def indexes(self) -> dict[str, WordIndex]:
        texts, ids = (pc.utf8_split_whitespace(self._columns[name]) for name in ("text", "id"))
        fields = {"text": texts, "gloss": self._columns["glosses"], "id": ids}
        return {name: WordIndex(words) for name, words in fields.items()}

    def _column(self, name: str) -> pa.Array:
        return self._corpus.column(name).combine_chunks()

    def _distinct(self, name: str) -> set[Any]:
        return set(self._column(name).unique().to_pylist())

    def _select(self, chosen: Choices) -> Positions:
        criteria: dict[str, Any] = dict(chosen)
        repair = criteria.pop("repair", None)
        if twins := criteria.pop("translations", None):
            criteria["one_per_text" if twins == "one_per_text" else "one_to_one"] = True
        for name in criteria.keys() & _FLAGS:
            criteria[name] = criteria[name] == "yes"
        for name in criteria.keys() & _DURATIONS:
            try:
                criteria[name] = float(criteria[name])
            except ValueError:
                raise UsageError(f"{criteria[name]!r} is not a number of seconds.") from None
        positions = self._corpus.rows.searchsorted(self._corpus.select(**criteria).rows)
        if repair is None:
            return positions
        repairs = self._column("repairs")
        owners = pc.list_parent_indices(repairs).filter(pc.equal(repairs.flatten(), repair))
        return np.intersect1d(positions, owners.to_numpy())

    def _match(self, words: tuple[str, ...], field: str, chosen: Choices) -> Positions:
        if not words:
            return self._selected(chosen)
        found = self._matching(words[:-1], field, chosen)
        hits = np.zeros(len(self._corpus), np.bool_)
        for name in [field] if field else self.indexes:
            hits |= self.indexes[name].holding(words[-1], whole=field == "gloss")
        return found[hits[found]]
