"""Whether features of one name mean the same in two places."""

import numpy as np

from signdata.errors import SigndataError
from signdata.schema import StreamInfo
from signdata.store.corpus import Features

_SAMPLES = 32
# Signers, cameras and picture sizes differ by far less, and pixels from shares by far more.
_OTHER_UNIT = 20


def feature_differences(expected: StreamInfo, found: StreamInfo) -> list[str]:
    from signdata.extraction.storing import differences

    # Rates are resampled, and each corpus frames its signer with a crop of its own.
    return differences(expected, found, ignore=("fps", "crop"))


def typical_value(features: Features) -> float | None:
    """The size of a median sample's values, if they are imported and so state no unit."""
    if features.info.provenance.get("method") != "imported":
        return None
    rows, sizes = np.flatnonzero(features.frame_counts), []
    for row in rows[:: len(rows) // _SAMPLES + 1].tolist():
        frames = features[row]
        values = abs(frames[:: len(frames) // _SAMPLES + 1].astype(np.float64))
        # The mean, since the median of sparse or saturating values may be next to nothing.
        if (stated := values[np.isfinite(values) & (values > 0)]).size:
            sizes.append(stated.mean())
    return float(np.median(sizes)) if sizes else None


def check_features(
    features: Features, expected: StreamInfo, where: str, typical: float | None = None
) -> None:
    """`typical` is the `typical_value` of the expected ones."""
    unlike = f"The features {expected.name} of {features.corpus.path} are not like those of {where}"
    if found := feature_differences(expected, features.info):
        raise SigndataError(f"{unlike}: {'; '.join(found)}. Make them with the same settings.")
    own = typical and typical_value(features)
    if typical and own and not 1 / _OTHER_UNIT < own / typical < _OTHER_UNIT:
        raise SigndataError(
            f"{unlike}: a typical value is {own:.3g}, not {typical:.3g}. Delete "
            f"features/{expected.name}, and import arrays of the same kind, in the same unit."
        )
