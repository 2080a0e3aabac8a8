"""The counts in a corpus's paper, beside the same counts of what was converted."""

from collections import Counter
from collections.abc import Callable, Mapping

import orjson
import pyarrow.compute as pc

from signdata.schema import Gloss
from signdata.schema.record import Record
from signdata.store import Corpus


class Comparison(Record):
    label: str
    here: int | float | None
    """None if the data set does not tell."""
    published: int | str | None


def _niasl2021(corpus: Corpus, translations: Mapping[int, int]) -> dict[str, Comparison]:
    """Huerta-Enochian et al. 2022, section 3."""
    studio, views = corpus.column("studio").combine_chunks(), _views(corpus)
    rows: dict[str, tuple[str, int | float | None, int | str | None]] = {
        "samples": ("Samples", len(corpus), 201_026),
        "sign_types": ("Sign types", _sign_types(corpus), 7_989),
        "categories": ("Categories", pc.count_distinct(corpus.column("category")).as_py(), 43),
        "one_translation": ("Texts with one translation", translations.get(1, 0), 148_984),
        "two_translations": ("Texts with two", translations.get(2, 0), None),
        "three_translations": ("Texts with three", translations.get(3, 0), None),
        "crowd": ("Filmed at home, with one camera", studio.false_count, 73_402),
        "studio": ("Filmed in a studio, with two or five", studio.true_count, 127_624),
        "two_cameras": ("With video from two cameras", views[2] if views else None, None),
        "five_cameras": ("With video from five", views[5] if views else None, None),
        "deaf_annotators": ("Per cent by a deaf annotator", _deaf_annotators(corpus), "90 to 95"),
    }
    return {
        name: Comparison(label=label, here=here, published=published)
        for name, (label, here, published) in rows.items()
    }


def _sign_types(corpus: Corpus) -> int:
    """Parent types. Only an annotation's kind tells a type from a number or a spelt word."""
    labels: set[str] = set()
    for _, tiers in corpus.scan("tiers"):
        annotations = tiers.flatten().field("annotations").flatten()
        types = annotations.field("label").filter(pc.equal(annotations.field("kind"), "type"))
        labels.update(types.unique().to_pylist())
    return len({Gloss.parse(label).parent for label in labels if label})


def _views(corpus: Corpus) -> Counter[int]:
    """How many samples have one view, two, and so on."""
    if (video := corpus.folder.video) is None:
        return Counter()
    ids = video.clips["id"].filter(pc.is_in(video.clips["id"], corpus.column("id")))
    return Counter(ids.value_counts().field("counts").to_pylist())


def _deaf_annotators(corpus: Corpus) -> float | None:
    """Of the samples that say. The native signers have the code 1, so it is read as deaf."""
    codes: Counter[str] = Counter()
    for _, documents in corpus.scan("people"):
        for entry in documents.drop_null().value_counts().to_pylist():
            details = orjson.loads(entry["values"]).get("annotator", {}).get("details", {})
            if (code := details.get("Deaf", details.get("deaf"))) not in (None, ""):
                codes[str(code)] += entry["counts"]
    return 100 * codes["1"] / codes.total() if codes else None


_PAPERS: dict[str, Callable[[Corpus, Mapping[int, int]], dict[str, Comparison]]] = {
    "niasl2021": _niasl2021
}


def beside_published(corpus: Corpus, translations: Mapping[int, int]) -> dict[str, Comparison]:
    paper = _PAPERS.get(corpus.manifest.corpus.name)
    return paper(corpus, translations) if paper else {}
