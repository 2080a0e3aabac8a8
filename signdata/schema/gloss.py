"""The grammar of a gloss label."""

from typing import Literal, Self

from signdata.schema.record import Record

GlossKind = Literal["type", "dynamic_number", "fingerspelling", "number"]


class Gloss(Record):
    kind: GlossKind
    label: str

    @classmethod
    def parse(cls, label: str, kind: GlossKind = "type") -> Self:
        return cls(kind=kind, label=label)

    def __str__(self) -> str:
        return self.label
