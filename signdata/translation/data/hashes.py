"""Numbers that stand for sentences and samples, so that a run can know them and not hold them."""

from collections.abc import Iterable

import numpy as np
import xxhash
from numpy.typing import NDArray

from signdata.store import Corpus

_SAME_SAMPLE = ["id", "text", "signer", "duration"]


def text_hashes(texts: Iterable[str]) -> NDArray[np.int64]:
    hashes = [xxhash.xxh3_64_intdigest(text.encode()) for text in texts]
    return np.array(hashes, dtype=np.uint64).view(np.int64)


def sample_hashes(corpus: Corpus) -> NDArray[np.int64]:
    """The same in a filtered copy and under other splits. Ids alone recur between corpora."""
    columns = (corpus.column(name).to_pylist() for name in _SAME_SAMPLE)
    return text_hashes("\t".join(map(str, row)) for row in zip(*columns, strict=True))
