"""Starts the `fabcore` command."""

import gc
import sys

_M_ARENA_MAX = -8


def run() -> None:
    if sys.platform == "linux":
        import ctypes
        import resource

        # glibc reserves 64 MB for each thread's heap. Under `ulimit -v`, polars would abort.
        is_capped = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
        if is_capped and hasattr(libc := ctypes.CDLL(None), "mallopt"):
            libc.mallopt(_M_ARENA_MAX, 1)
    # Importing makes many objects and no garbage, and the collector would walk them all, often.
    gc.set_threshold(200_000)
    from fabcore.cli import main

    try:
        main(prog_name="fabcore")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
