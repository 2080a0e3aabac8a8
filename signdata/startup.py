"""Start-up savings for processes that run nothing but signdata: the command and its workers."""

import sys

own_process = False


def spare_pandas() -> None:
    """Arrow imports pandas just to ask whether a list is a Series: a third of our start-up.

    It asks once, so it is told there is no pandas. Only in our own processes, since a user's
    program may hand it a real Series later.
    """
    if not own_process or "pandas" in sys.modules:
        return
    import pyarrow

    sys.modules["pandas"] = None  # type: ignore[assignment]
    try:
        pyarrow.array([])
    finally:
        del sys.modules["pandas"]
