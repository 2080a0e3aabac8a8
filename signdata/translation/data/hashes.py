"""Numbers that stand for sentences, so that a run can know them and not hold them."""

from collections.abc import Iterable

import numpy as np
import xxhash
from numpy.typing import NDArray


def text_hashes(texts: Iterable[str]) -> NDArray[np.int64]:
    hashes = [xxhash.xxh3_64_intdigest(text.encode()) for text in texts]
    return np.array(hashes, dtype=np.uint64).view(np.int64)
