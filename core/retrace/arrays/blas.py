"""Keeps matrix products on one thread each."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import scipy.linalg  # noqa: F401  SciPy has its own BLAS, and only a loaded one can be limited.
from threadpoolctl import threadpool_limits

_lock, _limit, _holders = threading.Lock(), ExitStack(), [0]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work that runs on threads of its own, or whose sums must not depend on the cores.

    The limit holds for the whole process, so the last job to leave lifts it.
    """
    with _lock:
        if not _holders[0]:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _holders[0] += 1
    try:
        yield
    finally:
        with _lock:
            _holders[0] -= 1
            if not _holders[0]:
                _limit.close()
