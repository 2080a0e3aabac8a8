"""Searching and filtering a data set's index."""

import math
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from signdata.errors import UsageError
from signdata.selection import Selection
from signdata.store import Corpus
from signdata.store.selecting import select_rows
from signdata.viewer.word_index import Mask, WordIndex, marked, phrases_of

PAGE_SIZE = 50

_SHOWN = ("id", "text", "language", "split", "duration", "glosses")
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


class Found(NamedTuple):
    """The samples that a search found."""

    positions: Positions
    caveats: tuple[str, ...]
    """What a reader of their count must know."""
    phrases: tuple[str, ...] = ()
    field: str = ""

    def page_holding(self, position: int) -> int | None:
        places = np.flatnonzero(self.positions == position)
        return int(places[0]) // PAGE_SIZE + 1 if len(places) else None


class Catalogue:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._columns = {name: self._column(name) for name in _SHOWN}
        # Turning a page, or typing one more word, then repeats no work.
        self._matching = lru_cache(maxsize=32)(self._match)
        self._selected = lru_cache(maxsize=8)(self._select)

    def find(self, query: str, field: str, choices: Mapping[str, str]) -> Found:
        """The samples that pass the filters and hold every word of the query."""
        if field not in ("", "text", "gloss", "id"):
            raise UsageError(f"{field!r} cannot be searched; text, gloss and id can.")
        if len(query) > _LONGEST_QUERY:
            raise UsageError(f"A search may have {_LONGEST_QUERY} characters. Shorten this one.")
        chosen = tuple(
            (f["name"], choices[f["name"]]) for f in self.filters if f["name"] in choices
        )
        phrases = phrases_of(query)
        positions, by_id = self._matching(phrases, field, chosen)
        caveats = self._selected(chosen).caveats
        if 0 < (last := np.count_nonzero(by_id)) < len(positions):
            positions = np.concatenate([positions[~by_id], positions[by_id]])
            caveats += (f"Found only through the id, and listed last: {last:,}.",)
        return Found(positions, caveats, phrases, field)

    def page(self, found: Found, page: int) -> dict[str, Any]:
        total = len(found.positions)
        pages = max(1, math.ceil(total / PAGE_SIZE))
        page = min(max(page, 1), pages)
        shown = pa.array(found.positions[(page - 1) * PAGE_SIZE : page * PAGE_SIZE])
        table = pa.table({name: column.take(shown) for name, column in self._columns.items()})
        rows = [_listed(row, found) for row in table.to_pylist()]
        return {
            "total": total,
            "caveats": found.caveats,
            "page": page,
            "pages": pages,
            "rows": rows,
        }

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

    def _select(self, chosen: Choices) -> Found:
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
        corpus, within = self._corpus, self._corpus.rows
        if repair is not None:
            repairs = self._column("repairs")
            owners = pc.list_parent_indices(repairs).filter(pc.equal(repairs.flatten(), repair))
            within = within[owners.to_numpy()]
        caveats: list[str] = []
        wanted = Selection(**criteria)
        rows, _ = select_rows(corpus.folder, wanted, within, corpus.reassigned, caveats.append)
        return Found(corpus.rows.searchsorted(rows), tuple(caveats))

    def _match(
        self, phrases: tuple[str, ...], field: str, chosen: Choices
    ) -> tuple[Positions, Mask]:
        """The samples, and which of them hold some phrase in their id alone."""
        if not phrases:
            positions = self._selected(chosen).positions
            return positions, np.zeros(len(positions), np.bool_)
        positions, by_id = self._matching(phrases[:-1], field, chosen)
        text, gloss, in_id = (
            index.holding(phrases[-1], whole=field == "gloss")[positions]
            if field in ("", name)
            else np.zeros(len(positions), np.bool_)
            for name, index in self.indexes.items()
        )
        hits = text | gloss | in_id
        return positions[hits], (by_id | ~(text | gloss))[hits]


def _listed(row: dict[str, Any], found: Found) -> dict[str, Any]:
    """A result, whose text, glosses and id are in pieces that mark what the search found."""
    texts = {"text": row.pop("text") or "", "gloss": " ".join(row.pop("glosses")), "id": row["id"]}
    pieces = {
        name: marked(text, found.phrases * (found.field in ("", name)), found.field == "gloss")
        for name, text in texts.items()
    }
    return row | {"pieces": pieces}
