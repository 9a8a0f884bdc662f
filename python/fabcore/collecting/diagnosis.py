"""What the app's model has and answers, without names or data, for a bug report."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from fabcore._native import __version__
from fabcore.answers import Answer, Table
from fabcore.collecting.capacities import Entry, listed_capacities, locate
from fabcore.collecting.source import Source
from fabcore.collecting.tables import TABLES, column_in
from fabcore.errors import InputError
from fabcore.wording import Caveat, worded

_SCHEMA = pl.Schema(
    {"asked": pl.String(), "error": pl.String()}
    | dict.fromkeys(("missing_columns", "columns"), pl.List(pl.String))
)
# Quoted text, and words that may be an id, an address or a path. HTTP statuses stay.
_PRIVATE = r"""(?<!\w)'[^']*'(?!\w)|"[^"]*"|(?!\d{3}\b[^-.:])(?<!\S)\S*(\d|[@/\\]|\w\.\w)\S*"""


@dataclass(frozen=True, repr=False)
class Diagnosis(Answer):
    """`checks` has a row for each capacity, by number, and for each table that collect reads."""

    path: Path
    parameters: Sequence[str]
    checks: pl.DataFrame
    caveats: list[Caveat] = field(default_factory=list)
    fabcore_version = __version__
    _JSON_KEYS = ("fabcore_version", "parameters")

    def _answer(self) -> str:
        template = "{failed} of {n} checks failed. Read {file}, and attach it to your report."
        failed = self.checks["error"].count()
        return worded(template, failed=failed, n=self.checks.height, file=self.path.name)

    def _tables(self) -> Iterator[Table]:
        yield Table("checks", self.checks, self.checks.columns, most_rows=self.checks.height)


def diagnosed(anywhere: Source, folder: Path, app_names: Sequence[str]) -> Diagnosis:
    """Return the diagnosis, which is also written into the folder."""
    connection = anywhere.connection
    connection.outage_minutes_left = 0
    checks: list[dict[str, object]] = []
    entries: dict[str, Entry] = {}
    answering: list[tuple[Source, pl.DataFrame]] = []

    @contextmanager
    def check(asked: str) -> Iterator[dict[str, object]]:
        checks.append({"asked": asked})
        try:
            yield checks[-1]
        except InputError as failure:
            names = [*app_names, *(entry["Capacity name"] for entry in entries.values())]
            checks[-1]["error"] = _without_names(str(failure), names)

    with check("the list of capacities"):
        entries.update(listed_capacities(connection))
    for number, guid in enumerate(entries, 1):
        with check(f"capacity {number}"):
            answering.append(locate(replace(anywhere, capacity=guid)))
    # Only a table with a row shows its columns.
    source = max(answering, key=lambda pair: pair[1].height)[0] if answering else anywhere
    for table in TABLES:
        with check(table.name) as row:
            row["asked"], headers = source.sample(table)
            row["columns"] = [column_in(header) for header in headers]
            missing = [name for name in table.columns if name not in table.matched(headers)]
            row["missing_columns"] = missing if headers else None
    # The underscore hides it from fabcore.read.
    path = folder / "_diagnosis.json"
    diagnosis = Diagnosis(path, connection.parameters, pl.DataFrame(checks, _SCHEMA))
    diagnosis.write(path)
    return diagnosis


def _without_names(error: str, names: Sequence[str]) -> str:
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(_PRIVATE, "…", re.sub(f"(?i){known}", "…", error))
