"""Files that fabcore writes: whole or not at all, with users' text kept as text."""

import os
import secrets
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from glob import glob
from pathlib import Path

import polars as pl

from fabcore.errors import InputError

REPORT_SUFFIXES = (".html", ".htm")
_ISO_UTC = "%Y-%m-%dT%H:%M:%S%.fZ"
# A spreadsheet runs a cell that starts with one of these as a formula. Quotes that already lead
# it count too, so that a reader can take exactly one off again.
FORMULA_START = r"'*[=+\-@\t\r]"


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` only if the block succeeds."""
    target = Path(path).resolve()
    scratch = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        scratch.touch()
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror or error}") from error
    finally:
        if scratch.exists():
            scratch.unlink()


def _write_csv(table: pl.DataFrame, path: Path) -> None:
    text = pl.col(pl.String, pl.Categorical).cast(pl.String)
    safe = table.with_columns(text.str.replace(f"^({FORMULA_START})", "'$1"))
    safe.write_csv(path, datetime_format=_ISO_UTC)


def _times_as_text(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.selectors.datetime().dt.to_string(_ISO_UTC))


_WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".csv": _write_csv,
    ".parquet": lambda table, path: table.write_parquet(path),
    ".jsonl": lambda table, path: _times_as_text(table).write_ndjson(path),
    ".ndjson": lambda table, path: _times_as_text(table).write_ndjson(path),
    ".json": lambda table, path: _times_as_text(table).write_json(path),
}


def check_table_path(path: str | os.PathLike[str]) -> None:
    check_path(path, _WRITERS)


def check_path(path: str | os.PathLike[str], suffixes: Collection[str]) -> None:
    """Refuse, before any long work, a path that could not be written in one of these formats."""
    if Path(path).suffix.lower() not in suffixes:
        raise InputError(f"{path}: the extension picks the format; use {', '.join(suffixes)}")
    if Path(path).is_dir():
        raise InputError(f"{path}: cannot write it: it is a folder")
    if not Path(path).resolve().parent.is_dir():
        raise InputError(f"{path}: cannot write it: its folder does not exist")


def check_distinct(outputs: Sequence[str], inputs: Sequence[str]) -> None:
    """Refuse an output that would replace an input, or another output."""
    matches = [match for name in inputs for match in glob(name, recursive=True)]  # noqa: PTH207
    taken = {Path(name).resolve() for name in (*inputs, *matches)}
    folders = [path for path in taken if path.is_dir()]
    for name in outputs:
        path = Path(name).resolve()
        if path in taken or (path.exists() and any(f in path.parents for f in folders)):
            raise InputError(f"{name}: this command also reads or writes that file; pick another")
        taken.add(path)


def write_table(table: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table in the format that the path's extension names."""
    check_table_path(path)
    with whole_file(path) as scratch:
        _WRITERS[Path(path).suffix.lower()](table, scratch)


def write_text(text: str, path: str | os.PathLike[str]) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
