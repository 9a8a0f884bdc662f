"""Reading options for a command that takes telemetry and a table of another kind."""

from collections.abc import Collection
from dataclasses import replace

from fabcore._files import Options
from fabcore.telemetry import OPERATIONS


def split_options(options: Options, side_columns: Collection[str]) -> tuple[Options, Options]:
    """Return the options for the side table and for the telemetry, each with its own --column.

    A name that neither knows goes to the side table, whose reader refuses it.
    """
    named = options.columns.items()
    side = {
        name: header for name, header in named if name in side_columns or name not in OPERATIONS
    }
    own = {name: header for name, header in named if name in OPERATIONS}
    return replace(options, columns=side), replace(options, columns=own)
