"""Finds libunspool. Without it, everything is off."""

import ctypes
import os
import sys
from collections.abc import Callable
from typing import Any

_NAME = "libunspool.0.dylib" if sys.platform == "darwin" else "libunspool.so.0"


def _candidates() -> list[str]:
    if chosen := os.environ.get("UNSPOOL_LIBRARY"):
        return [chosen]
    # This package is pip's, with a library of its own, or it is in CHECKOUT/bindings/python or in
    # PREFIX/share/unspool/python.
    folders = (".", "../../../build/lib", "../../../../lib", "../../../../lib64")
    return [*(os.path.join(os.path.dirname(__file__), folder, _NAME) for folder in folders), _NAME]


def _open() -> ctypes.PyDLL | None:
    for candidate in _candidates():
        try:
            # The calls are too short to be worth releasing the interpreter's lock for.
            return ctypes.PyDLL(candidate, use_errno=True)
        except OSError:
            pass
    return None


library = _open()


def available() -> bool:
    """Whether libunspool was found. If not, nothing is traced; UNSPOOL_LIBRARY can name it."""
    return library is not None


def declare(name: str, result: type | None, *parameters: type) -> Callable[..., Any]:
    """A function of the library or, without the library, one that returns None."""
    if library is None:
        return lambda *arguments: None
    function = library[f"usp_{name}"]
    function.restype = result
    function.argtypes = parameters
    return function
