"""The threads of polars and of the engine do not survive a fork, and waiting for them hangs."""

import os
from functools import cache

_first_process = cache(os.getpid)


def require_own_threads() -> None:
    """Raise in a process that was forked from one in which fabcore had already run."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "fabcore cannot run in a process forked from one that has used it; start workers with"
            ' multiprocessing.get_context("spawn")'
        )
