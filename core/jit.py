"""Compiles inner loops with numba, once per version of their source."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from platformdirs import user_cache_path

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> str:
    # numba notices a change to a function's own file, but not to the files that it calls into.
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    version = hashlib.sha256(b"".join(text for text in sources if b"@compiled" in text))
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("retrace"))
    return str(root / "kernels" / version.hexdigest()[:16])


numba.config.CACHE_DIR = _cache_folder()  # type: ignore[attr-defined]


def compiled(function: Function) -> Function:
    """Compile on first call. The GIL is released, so a long loop never freezes a page."""
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)  # type: ignore[call-overload]
    return cast(Function, jit(function))
