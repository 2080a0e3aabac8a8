"""The check that video will fit, made before it is copied."""

from signdata.corpora.engine.job import Job
from signdata.store.space import check_free_space

_CURE = (
    "That is for copied video, which --video none, link or compact would spare. "
    "If the estimate is too high, add --no-space-check."
)


def require_space(job: Job, needed: int) -> None:
    if not job.dry_run:
        check_free_space(job.root, needed, _CURE)
