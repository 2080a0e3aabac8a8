from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Immutable, strict about unknown fields, and cheap to import."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
