"""The clips that one camera recorded."""

from collections.abc import Iterable, Iterator, Mapping

from signdata.errors import SigndataError, some_of
from signdata.schema import Clip


def clips_in_view(samples: Iterable[Mapping[str, Clip]], view: str) -> Iterator[tuple[int, Clip]]:
    """The position and clip of each sample that has this view; an error if none has."""
    views: set[str] = set()
    for position, clips in enumerate(samples):
        views.update(clips)
        if view in clips:
            yield position, clips[view]
    if view not in views:
        cure = (
            f"Choose among {some_of(sorted(views))} with --view."
            if views
            else "Add some by running `signdata convert` again with the videos among its sources."
        )
        raise SigndataError(f"No selected sample has {view} video. {cure}")
