"""Files that fabcore writes: whole or not at all, with users' text kept as text."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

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
def whole_file(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Yield a scratch file that replaces `path`, with its permissions, if the block succeeds."""
    target = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111
    scratch = target.with_name(f".fabcore.{secrets.token_hex(4)}.part")
    # By default SIGTERM ends a process without running `finally`.
    catches = threading.current_thread() is threading.main_thread()
    catches &= signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    try:
        if catches:
            signal.signal(signal.SIGTERM, _exit)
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
        if catches:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _write_csv(table: pl.DataFrame, file: IO[bytes]) -> None:
    text = pl.col(pl.String, pl.Categorical).cast(pl.String)
    safe = table.with_columns(text.str.replace(f"^({FORMULA_START})", "'$1"))
    safe.write_csv(file, datetime_format=_ISO_UTC)


def _times_as_text(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.selectors.datetime().dt.to_string(_ISO_UTC))


def _write_xlsx(table: pl.DataFrame, file: IO[bytes]) -> None:
    from xlsxwriter import Workbook  # slow to load, and few commands need it

    as_text = dict.fromkeys(("strings_to_formulas", "strings_to_urls"), False)
    with Workbook(file, as_text | {"nan_inf_to_errors": True, "in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        # xlsxwriter would still take "{=…}" for a formula.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        table.with_columns(pl.selectors.datetime().dt.replace_time_zone(None)).write_excel(
            workbook, sheet, float_precision=2, autofit=True, freeze_panes=(1, 0)
        )


_WRITERS: dict[str, Callable[[pl.DataFrame, IO[bytes]], object]] = {
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
    ".parquet": lambda table, file: table.write_parquet(file),
    ".jsonl": lambda table, file: _times_as_text(table).write_ndjson(file),
    ".ndjson": lambda table, file: _times_as_text(table).write_ndjson(file),
    ".json": lambda table, file: file.write(_times_as_text(table).write_json().encode()),
}


TABLE_SUFFIXES = tuple(_WRITERS)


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
    if Path(path).suffix.lower() == ".xlsx" and table.height >= _SHEET_ROWS:
        raise InputError(f"{path}: a sheet cannot hold {table.height:,} rows; use .csv or .parquet")
    with whole_file(path) as scratch:
        _WRITERS[Path(path).suffix.lower()](table, scratch)


def write_text(text: str, path: str | os.PathLike[str]) -> None:
    with whole_file(path) as scratch:
        scratch.write(text.encode())
