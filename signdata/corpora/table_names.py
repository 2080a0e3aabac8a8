"""What the name of a corpus's table tells about it."""

import re
from dataclasses import dataclass

from signdata.schema import Split, only_split


@dataclass(frozen=True)
class TableNames:
    official: re.Pattern[str]
    folders_tell_split: bool

    def split(self, table: str) -> Split:
        *folders, file = table.split("/")
        by_folder = only_split(folders) if self.folders_tell_split else None
        return only_split(re.findall("[a-zA-Z]+", file)) or by_folder or "unassigned"

    def precedence(self, table: str) -> tuple[bool, bool]:
        """Of two rows of one name the first is kept, and that must not be a user's own edit."""
        return not self.official.search(table), self.split(table) == "unassigned"
