"""The decorator for numba kernels, and where their machine code is cached."""

import contextlib
import functools
import hashlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

logger = logging.getLogger(__name__)


@functools.cache
def cache_directory() -> str:
    """A folder named after all kernel sources, since numba misses edits to a callee in another file."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        source = path.read_bytes()
        if b"@kernel" in source or b"@intrinsic" in source:
            digest.update(source)
    root = numba.config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(root, "hf_foresight", "kernels", digest.hexdigest()[:16])


@functools.cache
def _can_cache() -> bool:
    with contextlib.suppress(OSError):
        os.makedirs(cache_directory(), exist_ok=True)
    return os.access(cache_directory(), os.W_OK)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use.

    Kernels are serial and release the GIL. Callers run them on threads, because numba's own
    `parallel=True` kills a forked child, such as a worker of `Dataset.map`.
    """
    users_choice, numba.config.CACHE_DIR = numba.config.CACHE_DIR, cache_directory()
    try:
        return numba.njit(cache=_can_cache(), nogil=True, error_model="numpy")(function)
    finally:
        numba.config.CACHE_DIR = users_choice


class _AnnounceCompilation(event.Listener):
    announced = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith(__package__):
            self.announced = True
            later = (
                "later runs reuse them" if _can_cache() else "to keep them, set NUMBA_CACHE_DIR to a writable folder"
            )
            logger.info("compiling kernels, which takes up to a minute; %s", later)

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _AnnounceCompilation())
