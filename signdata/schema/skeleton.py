"""The names of keypoints and the bones between them."""

import builtins

from signdata.schema.record import Record


class Part(Record):
    name: str
    points: tuple[str, ...]
    edges: tuple[tuple[int, int], ...] = ()
    """Pairs of positions in `points`."""


class Skeleton(Record):
    name: str
    parts: tuple[Part, ...]
    values_per_point: int = 3

    @property
    def size(self) -> int:
        return sum(len(part.points) for part in self.parts)

    @property
    def width(self) -> int:
        """Numbers in one frame."""
        return self.size * self.values_per_point

    def part(self, name: str) -> Part:
        for part in self.parts:
            if part.name == name:
                return part
        known = ", ".join(part.name for part in self.parts)
        raise KeyError(f"The skeleton {self.name} has no part {name!r}; it has {known}.")

    def slice(self, part: str) -> builtins.slice:
        """Where a part lies along the points axis."""
        wanted = self.part(part)
        start = sum(len(earlier.points) for earlier in self.parts[: self.parts.index(wanted)])
        return builtins.slice(start, start + len(wanted.points))

    def index(self, part: str, point: str) -> int:
        points = self.part(part).points
        if point not in points:
            raise KeyError(f"The part {part} of {self.name} has no point {point!r}.")
        return int(self.slice(part).start) + points.index(point)

    def __repr__(self) -> str:
        return f"Skeleton({self.name!r}, {self.size} points)"
