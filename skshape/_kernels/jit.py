"""The one way in which kernels are compiled."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.types import unliteral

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
# is named after the source of all the files that hold a kernel.
_SOURCES = (
    path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))
)
_SOURCE_DIGEST = zlib.crc32(
    b"".join(
        text for text in _SOURCES if b"_kernels.jit" in text or b"lower_builtin" in text
    )
)


class _Cache(FunctionCache):
    """numba's cache, in which a file that was cut short counts as absent."""

    def load_overload(self, *signature: object) -> object:
        try:
            return super().load_overload(*signature)
        except (EOFError, UnpicklingError):
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *compiled: object) -> None:
        with suppress(OSError, EOFError, UnpicklingError):  # the disk may be full
            super().save_overload(*compiled)


def jit(function: F, **options: bool) -> F:
    """Compile on first call, and keep the result on disk if a folder is writable."""
    function.__qualname__ += f"_{_SOURCE_DIGEST:08x}"
    kernel = _compile(**options)(function)
    with suppress(RuntimeError):
        kernel._cache = _Cache(function)
    return kernel


def jit_in_place(function: F) -> F:
    """`jit` for a kernel that makes no array, and so need not count references.

    Counting them takes most of the time of a short loop over rows.
    """
    return jit(function, _nrt=False)


def part(function: F, **options: Any) -> F:
    """Compile a step of such a kernel. Only kernels can call it.

    It is compiled once for its arguments' types, and not again for each constant.
    """
    step: Any = _compile(_nrt=False, no_cpython_wrapper=True, **options)(function)
    if step is not function:  # as it is with the JIT off
        for_types = step.get_call_template
        step.get_call_template = lambda args, kws: for_types(
            [*map(unliteral, args)], kws
        )
    return step


def inline(function: F) -> F:
    """Compile a short step into its callers, whose loops can then vectorise."""
    return part(function, forceinline=True)


def merged_part(function: F) -> F:
    """A step that has one caller, and steps of its own. It is compiled only there.

    Each level of calls would otherwise compile all that is below it once more.
    """
    return part(function, inline="always")
