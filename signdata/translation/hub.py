"""Loading a pretrained model, with its failures put so that the user can act on them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from signdata.errors import SigndataError

_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


@contextmanager
def fetching(name: str) -> Iterator[None]:
    from transformers import logging

    bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()  # they would tear our own
    # Or transformers would have the Hub convert a `.bin` file, and download the copy as well.
    ours = _NO_CONVERSION not in os.environ
    os.environ.setdefault(_NO_CONVERSION, "1")
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise SigndataError(
            f"The pretrained model {name} could not be loaded: {cause} Check the name; on a "
            "machine without internet, download the model elsewhere and give its folder instead."
        ) from error
    finally:
        if ours:
            os.environ.pop(_NO_CONVERSION, None)
        if bars:
            logging.enable_progress_bar()


def model_config(source: str | Path) -> Any:
    from transformers import AutoConfig

    with fetching(str(source)):
        return AutoConfig.from_pretrained(source, trust_remote_code=False)
