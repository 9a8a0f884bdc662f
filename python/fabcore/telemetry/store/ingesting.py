"""One run of `ingest`, from its arguments to its account."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any

import polars as pl

from fabcore._files import Listing, Options, Source, SourceLike, is_store, list_sources
from fabcore.answers import Answer, Table
from fabcore.errors import InputError
from fabcore.telemetry.scanning import Progress
from fabcore.telemetry.store.adding import Addition
from fabcore.telemetry.store.layout import COLLECTED, Store, Tables, changing
from fabcore.wording import Caveat, worded

_LAKEHOUSES = Path("/lakehouse")
_STORE_FOLDER = "fabcore-store"


@dataclass(frozen=True, repr=False)
class Ingested(Answer):
    """`files` has the `rows` read from each input, null if the store had it already.

    `capacities` has what the store now holds.
    """

    folder: Path
    files: pl.DataFrame
    capacities: pl.DataFrame
    added_rows: int
    caveats: list[Caveat]
    _JSON_KEYS = ("folder", "added_rows")

    def _answer(self) -> str:
        known = self.files["rows"].null_count()
        template = "Added {added_rows:# row} to {folder}."
        template += " It already had {known:,} of the {given:# input}." if known else ""
        return worded(template, given=self.files.height, known=known, **vars(self))

    def _tables(self) -> Iterator[Table]:
        yield Table("capacities", self.capacities, self.capacities.columns, "It now holds")
        yield Table("files", self.files)


def prepare_folder(folder: str | os.PathLike[str]) -> Path:
    """Return a folder that now exists, refusing one that would not keep its files."""
    if re.match(r"\w{2,}:/", Path(folder).as_posix()):
        raise InputError(
            f"{folder}: give a path, not a URL; in a Fabric notebook the default lakehouse "
            "is mounted at /lakehouse/default/Files"
        )
    path = Path(folder).expanduser()
    files_mount = Path(*path.parts[: len(_LAKEHOUSES.parts) + 2])
    if path.is_relative_to(_LAKEHOUSES) and not files_mount.is_dir():
        raise InputError(
            f"{folder}: no lakehouse is mounted there, so the files would vanish when the "
            "notebook stops; attach a default lakehouse and use /lakehouse/default/Files"
        )
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot create it: {error.strerror or error}") from error
    return path


def ingest(
    sources: SourceLike,
    folder: str | os.PathLike[str],
    *,
    timezone: str | float | tzinfo | None = None,
    columns: Mapping[str, str] | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
) -> Ingested:
    """Return the account of checking sources once and adding them to a folder's store.

    Reading the folder then gives what reading all its sources together would. A source that is
    given again changes nothing, and a run that fails adds nothing. The options are `read`'s.
    """
    options = Options.parse(timezone, columns, date_order, decimal)
    return ingest_sources([sources], folder, options, None)


def ingest_sources(
    given: Sequence[Any],
    folder: str | os.PathLike[str],
    options: Options,
    progress: Progress | None,
) -> Ingested:
    """Return the account of adding sources, and the folder's collected files, to its store."""
    listing = list_sources(*given) if given else Listing()
    path = prepare_folder(folder)
    with changing(path if is_store(path) else path / _STORE_FOLDER) as store:
        rows_before = _counted_rows(store)
        collected = (each for each in sorted(path.iterdir()) if COLLECTED.fullmatch(each.name))
        own = [Source(str(each), each, size_bytes=each.stat().st_size) for each in collected]
        sources = [s for s in listing.sources if not (s.path and s.path.resolve() == store.path)]
        addition = Addition(store, [*sources, *own], options)
        caveats = [*listing.caveats, *addition.made(progress)]
        rows = [(each.name, addition.rows_read.get(each.name)) for each in sources]
        files = pl.DataFrame(rows, {"file": pl.String, "rows": pl.Int64}, orient="row")
        added_rows = _counted_rows(store) - rows_before
        return Ingested(path, files, _holdings(addition.tables), added_rows, caveats)


def _counted_rows(store: Store) -> int:
    return sum(each.rows for each in store.manifest.segments if each.is_counted)


def _holdings(tables: Tables) -> pl.DataFrame:
    dated = tables.dated(tables.store.manifest.segments)
    rows = [(name, each.day, each.holds, each.rows) for name, each in dated if each.is_counted]
    types = {"capacity": pl.String, "day": pl.Date, "table": pl.String, "rows": pl.Int64}
    groups = pl.DataFrame(rows, types, orient="row").group_by("capacity", "table")
    sums = groups.agg(first_day=pl.min("day"), last_day=pl.max("day"), rows=pl.sum("rows"))
    return sums.sort("capacity", "table")
