"""One capacity's replies in the folder: a Parquet file per table and UTC day."""

import json
import os
from datetime import date
from pathlib import Path

import polars as pl

from fabcore._util import whole_file, write_text
from fabcore.collecting.tables import ITEMS, OPERATIONS, Table, column_in
from fabcore.errors import InputError


class Folder:
    def __init__(self, path: Path, capacity: str) -> None:
        self.path = path
        self._capacity = capacity
        # The underscore hides it from fabcore.read and from Spark.
        self._pending_path = path / f"_{capacity}_pending.json"

    def days(self, table: Table) -> list[date]:
        pattern = f"{self._capacity}_{table.label}_????-??-??.parquet"
        return sorted(date.fromisoformat(path.stem[-10:]) for path in self.path.glob(pattern))

    def load(self, table: Table, *days: date) -> pl.DataFrame:
        """Return what is stored of these days, in all of the table's columns."""
        types = table.columns | ITEMS.columns if table is OPERATIONS else table.columns
        parts = [pl.DataFrame(schema=types)]
        for path in filter(Path.exists, (self._file(f"{table.label}_{day}") for day in days)):
            try:
                # From bytes: Windows cannot replace a file that polars still has mapped.
                parts.append(pl.read_parquet(path.read_bytes()).drop("capacity").rename(column_in))
            except (OSError, pl.exceptions.PolarsError) as error:
                raise InputError(
                    f"{path}: cannot read it ({error}); move it out of the folder and collect again"
                ) from error
        return pl.concat(parts, how="diagonal")

    def save_days(self, table: Table, rows: pl.DataFrame) -> None:
        """Replace the files of these rows' days. Headers are `Table[Column]`, as in a reply."""
        owners = dict.fromkeys(ITEMS.columns, ITEMS) | dict.fromkeys(table.columns, table)
        headers = {name: f"{owners[name].name}[{name}]" for name in rows.columns if name in owners}
        rows = rows.sort(rows.columns).with_columns(capacity=pl.lit(self._capacity))
        for (day,), own in rows.group_by(pl.col(table.time).dt.date()):
            self.save(f"{table.label}_{day}", own.rename(headers))

    def save(self, label: str, rows: pl.DataFrame) -> None:
        with whole_file(self._file(label)) as file:
            rows.write_parquet(file)
            # The file replaces history that cannot be fetched again, so it must be on disk first.
            file.flush()
            os.fsync(file.fileno())

    def pending(self, table: Table) -> set[date]:
        """Return the days that a run could not close. Without that record, every stored day."""
        try:
            return {date.fromisoformat(day) for day in self._all_pending()[table.label]}
        except (KeyError, TypeError, ValueError):
            return set(self.days(table))

    def set_pending(self, table: Table, days: set[date]) -> None:
        record = self._all_pending() | {table.label: sorted(map(date.isoformat, days))}
        write_text(json.dumps(record, indent=1), self._pending_path)

    def _all_pending(self) -> dict[str, list[str]]:
        try:
            return dict(json.loads(self._pending_path.read_bytes()))
        except (OSError, TypeError, ValueError):
            return {}

    def _file(self, label: str) -> Path:
        return self.path / f"{self._capacity}_{label}.parquet"
