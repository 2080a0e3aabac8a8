"""Keeping some of a skeleton's points."""

from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from signdata.errors import UsageError
from signdata.schema import Keypoints, Part, Skeleton


def select_parts(
    keypoints: Keypoints, parts: Sequence[str] | None = None, without: Collection[str] = ()
) -> Keypoints:
    """Keep `parts` in the order given, less the points named in `without`."""
    chosen = None if parts is None else tuple(parts)
    skeleton, kept = reduce_skeleton(keypoints.skeleton, chosen, frozenset(without))
    return keypoints.replace(values=keypoints.values.take(kept, axis=1), skeleton=skeleton)


@lru_cache
def reduce_skeleton(
    skeleton: Skeleton, parts: tuple[str, ...] | None, without: frozenset[str]
) -> tuple[Skeleton, NDArray[np.intp]]:
    """The smaller skeleton, and where its points lie in the full one."""
    try:
        chosen = skeleton.parts if parts is None else [*map(skeleton.part, dict.fromkeys(parts))]
    except KeyError as error:
        raise UsageError(error.args[0]) from None
    if unknown := without.difference(*(part.points for part in skeleton.parts)):
        raise UsageError(f"The skeleton {skeleton.name} has no point {min(unknown)!r}.")
    reduced, kept = [], []
    for part in chosen:
        staying = [old for old, point in enumerate(part.points) if point not in without]
        new = {old: position for position, old in enumerate(staying)}
        edges = tuple((new[a], new[b]) for a, b in part.edges if a in new and b in new)
        points = tuple(part.points[old] for old in staying)
        reduced.append(Part(name=part.name, points=points, edges=edges))
        kept += [skeleton.slice(part.name).start + old for old in staying]
    if not kept:
        raise UsageError(f"No point of {skeleton.name} is left; choose at least one part.")
    if tuple(reduced) != skeleton.parts:
        changes = {"name": f"{skeleton.name}_subset", "parts": tuple(reduced)}
        skeleton = skeleton.model_copy(update=changes)
    return skeleton, np.array(kept, dtype=np.intp)
