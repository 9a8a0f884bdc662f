"""Room to work under a cap on address space, such as `ulimit -v`."""

import ctypes
import platform
import sys

_M_ARENA_MAX = -8


def share_one_heap_if_capped() -> None:
    """glibc reserves 64 MB for each thread's heap, and polars' threads alone would take 1 GB.

    polars aborts the process when it then cannot allocate, even on a file of one row.
    """
    if sys.platform == "linux":
        import resource

        is_capped = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
        if is_capped and platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
