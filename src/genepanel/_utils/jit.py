"""Numba compilation decorators, and array layouts for the kernels.

Fast-math is disabled, so results are processor-independent.
"""

import ctypes
import logging
import math
import multiprocessing
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import NDArray

# A kernel is never called from C, and that wrapper would double the time to compile.
JIT_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
# This option, from register_jitable's documentation, forbids allocation. It also skips
# the reference counting of arrays, which would dominate the run time.
NO_ALLOCATION: dict[str, Any] = {"_nrt": False}
CACHE_LINE_BYTES = 64  # also the size of the widest SIMD register

logger = logging.getLogger(__name__)


def jit_entry_point(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` lazily, caching it beside its source or in the user cache."""
    try:
        return njit(cache=True, nogil=True, **JIT_OPTIONS, **options)(function)
    except RuntimeError:  # no cache directory is writable, so each process compiles
        return njit(nogil=True, **JIT_OPTIONS, **options)(function)


def jit_in_place(function: Callable[..., Any]) -> Any:
    """Compile `function` as a kernel that writes in place and allocates nothing."""
    return jit_entry_point(function, **NO_ALLOCATION)


def to_read_only(X: NDArray[Any]) -> NDArray[Any]:
    """Return a read-only, C-contiguous view of `X`, as the kernels expect.

    Numba compiles a kernel again for each layout and writability, and pandas and joblib
    both return read-only arrays. `X` is copied only if it is not C-contiguous.
    """
    view = np.ascontiguousarray(X).view()
    view.flags.writeable = False
    return view


def allocate_aligned_array(*shape: int, dtype: Any = np.float64) -> NDArray[Any]:
    """Return an uninitialised array of `shape`, cache-aligned to avoid split loads."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(n_bytes + CACHE_LINE_BYTES, "u1")
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory.data))
    return np.ndarray(shape, dtype, memory, offset=-address % CACHE_LINE_BYTES)


def allocate_aligned_zeros(*shape: int, dtype: Any = np.float64) -> NDArray[Any]:
    zeros = allocate_aligned_array(*shape, dtype=dtype)
    zeros.fill(0)
    return zeros


class _CompilationListener(event.Listener):
    """Log a warning at the first compilation, except in worker processes."""

    has_warned = multiprocessing.parent_process() is not None

    def on_start(self, compile_event: Any) -> None:
        module = compile_event.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("genepanel.") and not self.has_warned:
            self.has_warned = True
            logger.warning("genepanel is compiling its kernels, once: about 10 s.")

    def on_end(self, compile_event: Any) -> None:
        pass


event.register("numba:compile", _CompilationListener())

# A function is optimised again within each of its callers, so keep the calls shallow.
jit_helper = register_jitable(**JIT_OPTIONS, **NO_ALLOCATION)
jit_force_inline = register_jitable(forceinline=True, **JIT_OPTIONS, **NO_ALLOCATION)
# Numba inlines these in its own IR, so they may return views of arrays, and are not
# compiled separately.
jit_inline = njit(inline="always")
