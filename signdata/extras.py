"""Optional dependencies."""

from importlib.util import find_spec

from signdata.errors import SigndataError


def install_line(extra: str) -> str:
    return f'pip install ".[{extra}]"'


def installed(*modules: str) -> bool:
    return all(find_spec(module) for module in modules)


def require(extra: str, *modules: str) -> None:
    """Fail, with the line that installs `extra`, unless all these top-level modules are there."""
    if missing := [module for module in modules if not installed(module)]:
        raise SigndataError(
            f"This needs the '{extra}' extra (not installed: {', '.join(missing)}). "
            f"In your clone of signdata, run: {install_line(extra)}"
        )
