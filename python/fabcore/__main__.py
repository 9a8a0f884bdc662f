"""Starts the `fabcore` command."""

import gc


def run() -> None:
    # Importing makes many objects and no garbage, and the collector would walk them all, often.
    gc.set_threshold(200_000)
    from fabcore.cli import main

    try:
        main(prog_name="fabcore")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
