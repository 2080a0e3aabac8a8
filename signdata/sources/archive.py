"""What the archive formats share."""

from __future__ import annotations

from typing import ClassVar

from signdata.sources.blobs import Blob
from signdata.sources.members import DamagedSourceError, Source


class Archive(Source):
    checks_each_member: ClassVar[bool] = False
    """If so, a damaged copy yields nothing wrong, and a fresh one can take over where it failed."""

    def __init__(self, name: str, blob: Blob) -> None:
        self.name = name
        self.blob = blob
        self.location = blob.ranges[0].path
        self.size = blob.size
        self.fingerprint = blob.fingerprint(dated=not self.checks_each_member)

    def damaged(self, detail: str) -> DamagedSourceError:
        return DamagedSourceError(
            f"{self.name} is damaged: {detail}. Download it again, then repeat the command."
        )

    def truncated(self, detail: str) -> DamagedSourceError:
        pieces = len(self.blob.ranges)
        cure = (
            f"One of its {pieces} pieces is cut short, or a later one is missing. Download those"
            if pieces > 1
            else "Finish the download, with all its pieces if it has any"
        )
        return DamagedSourceError(
            f"{self.name} is truncated: {detail}. {cure}, then repeat the command."
        )
