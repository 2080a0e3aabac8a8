"""Start-up savings for processes that run nothing but signdata: the command and its workers."""

import sys

own_process = False


class _NoPandas:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def spare_pandas() -> None:
    """Arrow imports pandas just to ask whether a list is a Series: a third of our start-up.

    It asks once, so it is told there is no pandas. Only in our own processes, since a user's
    program may hand it a real Series later.
    """
    if not own_process or "pandas" in sys.modules:
        return
    import pyarrow

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(finder)
