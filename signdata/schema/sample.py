"""One signed sentence, whatever corpus it came from."""

from typing import Any

from pydantic import Field

from signdata.schema.gloss import Gloss, GlossKind
from signdata.schema.keypoints import Keypoints
from signdata.schema.record import Record
from signdata.schema.splits import Split


class Annotation(Record):
    """A span on a tier, in seconds from the start of the sample."""

    start: float
    end: float
    label: str = ""
    kind: GlossKind | None = None
    """Set on signs; None on other annotations."""
    two_handed: bool = False
    details: dict[str, Any] = Field(default_factory=dict, repr=False)
    """The source's other fields for this annotation."""

    @property
    def gloss(self) -> Gloss | None:
        return Gloss.parse(self.label, self.kind) if self.kind else None


class Person(Record):
    id: str
    details: dict[str, Any] = Field(default_factory=dict)


class Repair(Record):
    """A change made to the source's data, with what it takes to undo it."""

    kind: str
    where: str
    original: str = ""


class Sample(Record):
    """None means that the source does not say."""

    id: str = Field(min_length=1)
    split: Split = "unassigned"
    text: str | None = None
    language: str | None = None
    """Of the text, as an ISO 639 code."""
    signer: str | None = None
    synthetic: bool | None = None
    category: str | None = None
    studio: bool | None = None
    complete_dates: bool | None = None
    duration: float | None = None
    glosses: list[str] = Field(default_factory=list)
    """In signing order."""
    tiers: dict[str, list[Annotation]] = Field(default_factory=dict, repr=False)
    keypoints: Keypoints | None = None
    people: dict[str, Person] = Field(default_factory=dict, repr=False)
    """By role."""
    metadata: dict[str, Any] = Field(default_factory=dict, repr=False)
    """Every source field that has no other place."""
    repairs: list[Repair] = Field(default_factory=list)
