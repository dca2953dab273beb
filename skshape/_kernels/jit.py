"""The one way in which kernels are compiled."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., object])

# Kernels are serial and release the GIL: numba's own thread pool aborts or hangs
# after fork. The other fastmath flags would delete the checks for NaN.
_compile: Any = partial(
    numba.njit,
    nogil=True,
    no_cfunc_wrapper=True,
    error_model="numpy",
    fastmath={"reassoc", "contract"},
)

# numba's cache misses a change to a callee in another file, so each cache entry
# is named after the source of all the kernels.
_SOURCE_DIGEST = zlib.crc32(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
)


def jit(function: F) -> F:
    """Compile on first call, and keep the result on disk if a folder is writable."""
    function.__qualname__ += f"_{_SOURCE_DIGEST:08x}"
    try:
        return _compile(cache=True)(function)
    except RuntimeError:
        return _compile()(function)


def inline(function: F) -> F:
    """Compile a scalar helper into its callers, whose loops can then vectorise."""
    return _compile(forceinline=True, no_cpython_wrapper=True)(function)
