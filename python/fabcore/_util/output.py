"""Files that fabcore writes: whole or not at all, with users' text kept as text."""

import math
import os
import secrets
import shutil
import signal
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import polars as pl

from fabcore.errors import InputError

REPORT_SUFFIXES = (".html", ".htm")
_SHEET_ROWS = 1_048_576
_ISO_UTC = "%Y-%m-%dT%H:%M:%S%.fZ"
# A spreadsheet runs a cell that starts with one of these as a formula. Quotes that already lead
# it count too, so that a reader can take exactly one off again.
FORMULA_START = r"'*[=+\-@\t\r]"


def _exit(number: int, _frame: object) -> None:
    raise SystemExit(128 + number)


@contextmanager
def exit_on_sigterm() -> Iterator[None]:
    """Let SIGTERM run `finally` blocks, which by default it does not."""
    catches = threading.current_thread() is threading.main_thread()
    catches &= signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    try:
        if catches:
            signal.signal(signal.SIGTERM, _exit)
        yield
    finally:
        if catches:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a scratch file that replaces `path`, with its permissions, if the block succeeds."""
    target = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111
    scratch = target.with_name(f".fabcore.{secrets.token_hex(4)}.part")
    with exit_on_sigterm():
        try:
            with scratch.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, scratch)
                yield file
            scratch.replace(target)
        except (OSError, pl.exceptions.ComputeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"{path}: cannot write it: {reason}") from error
        finally:
            with suppress(OSError):
                scratch.unlink()


@contextmanager
def whole_workbook(path: str | os.PathLike[str]) -> Iterator[Any]:
    """Yield an XlsxWriter workbook that replaces `path` if the block succeeds."""
    from xlsxwriter import Workbook  # slow to load, and few commands need it

    with whole_file(path) as file, Workbook(file, {"in_memory": True}) as workbook:
        yield workbook


def _write_infinity(sheet: Any, row: int, column: int, value: float, *style: Any) -> Any:
    return sheet.write_string(row, column, "Infinity") if math.isinf(value) else None


def new_sheet(workbook: Any, name: str | None = None) -> Any:
    """Return a sheet in which text is never taken for a formula or a link."""
    sheet = workbook.add_worksheet(name)
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
    sheet.add_write_handler(float, _write_infinity)
    return sheet


def _flat(table: pl.DataFrame) -> pl.DataFrame:
    lists = [name for name, dtype in table.schema.items() if dtype == pl.List]
    return table.with_columns(pl.col(lists).cast(pl.List(pl.String)).list.join("; "))


def sheet_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Return a table in the types that a sheet holds, with times in UTC."""
    if table.height >= _SHEET_ROWS - 1:
        raise InputError(f"a sheet cannot hold {table.height:,} rows; use .csv or .parquet")
    times = pl.selectors.datetime().dt.replace_time_zone(None)
    return _flat(table).with_columns(times).fill_nan(None)


def _write_csv(table: pl.DataFrame, file: IO[bytes]) -> None:
    text = pl.col(pl.String, pl.Categorical).cast(pl.String)
    safe = _flat(table).with_columns(text.str.replace(f"^({FORMULA_START})", "'$1"))
    safe.write_csv(file, datetime_format=_ISO_UTC)


def _times_as_text(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.selectors.datetime().dt.to_string(_ISO_UTC))


_WRITERS: dict[str, Callable[[pl.DataFrame, IO[bytes]], object]] = {
    ".csv": _write_csv,
    ".parquet": lambda table, file: table.write_parquet(file),
    ".jsonl": lambda table, file: _times_as_text(table).write_ndjson(file),
    ".ndjson": lambda table, file: _times_as_text(table).write_ndjson(file),
    ".json": lambda table, file: file.write(_times_as_text(table).write_json().encode()),
}


TABLE_SUFFIXES = (".xlsx", *_WRITERS)


def check_path(path: str | os.PathLike[str], suffixes: Collection[str]) -> None:
    """Refuse, before any long work, a path that could not be written in one of these formats."""
    if Path(path).suffix.lower() not in suffixes:
        raise InputError(f"{path}: the extension picks the format; use {', '.join(suffixes)}")
    real = os.path.realpath(os.path.expanduser(path))  # noqa: PTH111
    if os.path.exists(real) and not os.path.isfile(real):  # noqa: PTH110, PTH113
        raise InputError(f"{path}: cannot write it: it is a folder or a device")
    if not os.path.isdir(Path(real).parent):  # noqa: PTH112
        raise InputError(f"{path}: cannot write it: its folder does not exist")


def write_table(table: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table in the format that the path's extension names."""
    check_path(path, TABLE_SUFFIXES)
    if writer := _WRITERS.get(Path(path).suffix.lower()):
        with whole_file(path) as file:
            writer(table, file)
    else:
        with whole_workbook(path) as workbook:
            sheet_rows(table).write_excel(
                workbook, new_sheet(workbook), float_precision=2, autofit=True, freeze_panes=(1, 0)
            )


def write_text(text: str, path: str | os.PathLike[str]) -> None:
    with whole_file(path) as scratch:
        scratch.write(text.encode())
