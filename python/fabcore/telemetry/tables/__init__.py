"""Files and frames as tables of typed cells, knowing nothing of what the tables mean.

    fields = {"submitted": ("submittedDateTime", "submitted"), "nodes": ("nodes",)}
    for cells in read_cells("jobs/*.csv", fields=fields):
        cells.time("submitted"), cells.number("nodes")

The fields of a nested JSON object are named by their path, as in `runningDuration.value`.
"""

from collections.abc import Iterator
from typing import Any

from fabcore.telemetry.options import Options
from fabcore.telemetry.tables.cells import Cells, Fields
from fabcore.telemetry.tables.column import Habits, UnsettledError
from fabcore.telemetry.tables.files import pieces
from fabcore.telemetry.tables.piece import Piece, Vocabulary
from fabcore.telemetry.tables.sources import Source, list_sources

__all__ = [
    "Cells",
    "Fields",
    "Habits",
    "Options",
    "Piece",
    "Source",
    "UnsettledError",
    "Vocabulary",
    "list_sources",
    "pieces",
    "read_cells",
]


def read_cells(*sources: Any, fields: Fields, options: Options | None = None) -> Iterator[Cells]:
    """Yield each piece of each source, seen through `fields` and the caller's own column names."""
    options = options or Options()
    named = {column: (header,) for column, header in options.columns.items()}
    fields = {column: (*named.get(column, ()), *headers) for column, headers in fields.items()}
    vocabulary = Vocabulary(header for headers in fields.values() for header in headers)
    for source in list_sources(*sources).sources:
        habits = Habits.of(options)
        for piece in pieces(source, vocabulary):
            yield Cells(piece, fields, habits)
