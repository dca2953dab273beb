"""Importing the packages that only some features need."""

from importlib import import_module
from typing import Any

_PACKAGES = {"PIL": "pillow"}


def require(module: str) -> Any:
    """The module, or an error that says how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        top = module.partition(".")[0]
        package = _PACKAGES.get(top, top)
        extra = "plot" if top == "matplotlib" else "io"
        raise ModuleNotFoundError(
            f"This needs {package}, which is not installed. Run `pip install "
            f"{package}`, or install skshape with its [{extra}] extra.",
            name=top,
        ) from error
