"""What the caller named, as a list of files and frames."""

import filecmp
import glob
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from itertools import filterfalse
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias
from urllib.parse import unquote

import msgspec
import polars as pl
from polars.exceptions import PanicException, PolarsError

from fabcore._util import require_own_threads
from fabcore.errors import InputError
from fabcore.wording import Caveat, Weight

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_DATA_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq"}
_DATA_SUFFIXES |= {".xlsx", ".xlsm", ".xls", ".gz", ".zip", ""}
_ABOUT = re.compile(r"(readme|licen[cs]e|notice)(\.txt)?", re.IGNORECASE)
_HEAD_BYTES = 4096
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
STORE_MANIFEST = "_fabcore.json"


class Frame(Protocol):
    """A polars, pandas or Arrow table."""

    @property
    def columns(self) -> Any: ...


SourceLike: TypeAlias = str | os.PathLike[str] | Frame | Iterable["SourceLike"]


@dataclass(frozen=True, eq=False)
class Source:
    """A file, a Delta table's folder, or a frame."""

    name: str
    path: Path | None = None
    frame: pl.DataFrame | None = None
    size_bytes: int = 0
    # Whether the user named only a folder that holds it.
    is_in_folder: bool = False


class Listing(NamedTuple):
    sources: list[Source] = []  # noqa: RUF012 (never changed)
    caveats: list[Caveat] = []  # noqa: RUF012


def is_delta(path: Path) -> bool:
    return (path / "_delta_log").is_dir()


def is_store(path: Path) -> bool:
    return (path / STORE_MANIFEST).is_file()


def partitions(path: Path) -> dict[str, str]:
    """Return the columns that Spark moves from its files to folder names, as in `capacity=A`."""
    pairs = (unquote(folder).partition("=") for folder in path.parent.parts)
    return {key: value for key, _, value in pairs if value and value != _NULL_PARTITION}


def _shown(path: Path) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def would_read(given: str, path: Path) -> bool:
    """Return whether a path, glob or folder takes in the file at `path`, once that exists."""
    pattern, target = Path(os.path.expanduser(given)), path.resolve()  # noqa: PTH111
    matches = [pattern, *map(Path, glob.glob(str(pattern), recursive=True))]  # noqa: PTH207
    for match in filter(Path.exists, matches):
        held = list(_walk(match, []))
        if target.exists() and any(each.exists() and each.samefile(target) for each in held):
            return True
        for place in (target, path.parent.resolve() / path.name):
            if match.is_dir() and match.resolve() in place.parents:
                parts = map(Path, place.relative_to(match.resolve()).parts)
                if path.suffix.lower() in _DATA_SUFFIXES and not any(map(_is_hidden, parts)):
                    return True
    parents = glob.glob(str(pattern.parent), recursive=True)  # noqa: PTH207
    is_beside = any(Path(parent).resolve() == path.parent.resolve() for parent in parents)
    return is_beside and fnmatch(path.name, pattern.name) and not _is_hidden(path)


def _is_hidden(path: Path) -> bool:
    return path.name.startswith((".", "_", "~$"))


def _walk(path: Path, others: list[str], above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield the sources at or under a path, and add the files of other types to `others`."""
    if not path.is_dir() or is_delta(path) or is_store(path):
        yield path
    elif path.resolve() not in above:  # a link may lead back up
        for child in filterfalse(_is_hidden, sorted(path.iterdir())):
            is_data = child.suffix.lower() in _DATA_SUFFIXES and not _ABOUT.fullmatch(child.name)
            if child.is_dir() or (is_data and child.is_file()):
                yield from _walk(child, others, above | {path.resolve()})
            else:
                others.append(_shown(child))


def _files(given: str, others: list[str], caveats: list[Caveat]) -> dict[Path, bool]:
    """Return the sources that a path or a glob stands for, and whether each lay in a folder."""
    if _URL.match(given):
        raise InputError(f"{given}: fabcore reads only local files; download it first")
    named = [Path(os.path.expanduser(given))]  # noqa: PTH111 (Path's own raises for "~$x")
    if not (given and named[0].exists()):
        matches = sorted(glob.glob(str(named[0]), recursive=True)) if given else []  # noqa: PTH207
        if not (named := list(filterfalse(_is_hidden, map(Path, matches)))):
            problem = "no file matches" if re.search(r"[*?]", given) else "no such file or folder"
            raise InputError(f"{given}: {problem}")
    # Only the log of a Delta table or a store says which of its files are current.
    for table in sorted({folder for match in named for folder in match.parents}):
        if is_delta(table) or is_store(table):
            named = [table if table in match.parents else match for match in named]
        if is_delta(table):
            template = "Read the whole Delta table {table}, as its files include replaced rows."
            caveats.append(Caveat("whole_delta_table", template, Weight.ASIDE, table=_shown(table)))
    tops = dict.fromkeys(named)
    if not (paths := {path: path not in tops for top in tops for path in _walk(top, others)}):
        raise InputError(f"{given}: the folder holds no CSV, JSON, Parquet or xlsx files")
    return paths


def _from_pandas(frame: Any) -> pl.DataFrame:
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(drop=set(frame.index.names) <= set(frame.columns))
    columns: dict[str, pl.Series] = {}
    for position, name in enumerate(map(str, frame.columns)):
        values = frame.iloc[:, position]
        try:
            column = pl.Series(pl.from_pandas(values))
        except (ValueError, TypeError, ArithmeticError, NotImplementedError, ImportError):
            # Objects of mixed types, or no pyarrow: their text is parsed like a file's.
            column = pl.Series([_as_text(value) for value in values.where(values.notna(), None)])
        while name in columns:
            name += " "
        columns[name] = column
    return pl.DataFrame(columns)


def _as_text(value: Any) -> str | None:
    if isinstance(value, dict):
        return msgspec.json.encode(value, enc_hook=str).decode()
    return None if value is None or value != value else str(value)


def _frame(given: Any) -> pl.DataFrame:
    try:
        if isinstance(given, pl.DataFrame | pl.LazyFrame):
            return given if isinstance(given, pl.DataFrame) else given.collect()
        if hasattr(given, "iloc") and hasattr(given, "columns"):
            return _from_pandas(given)
        if hasattr(given, "__arrow_c_stream__"):
            return pl.DataFrame(given)
    except PolarsError as error:
        raise InputError(f"cannot read the frame: {error}") from error
    advice = "give a path, a glob, a folder, or a polars, pandas or Arrow frame"
    raise InputError(f"cannot read a value of type {type(given).__name__}; {advice}")


def _flatten(given: Iterable[Any]) -> Iterator[Any]:
    for entry in given:
        is_many = isinstance(entry, list | tuple | set | Iterator)
        if is_many and not hasattr(entry, "__arrow_c_stream__"):
            yield from _flatten(sorted(entry, key=str) if isinstance(entry, set) else entry)
        else:
            yield entry


def _is_repeat(path: Path, seen: dict[object, list[Path]]) -> bool:
    """Return whether a source, or an exact copy of it, is among those seen. Then it is added."""
    key: object = path
    if path.is_file():
        with path.open("rb") as file:
            key = path.stat().st_size, hash(file.read(_HEAD_BYTES)), *partitions(path).items()
    (alike := seen.setdefault(key, [])).append(path)
    return any(path == other or filecmp.cmp(path, other, shallow=False) for other in alike[:-1])


def list_sources(*given: Any) -> Listing:
    """Return the files and frames in globs, folders and lists. An exact copy counts once."""
    require_own_threads()
    entries, seen = list(_flatten(given)), dict[object, list[Path]]()
    sources, caveats, others, repeats = list[Source](), list[Caveat](), list[str](), list[str]()
    for position, entry in enumerate(entries):
        name = f"frame {position + 1}" if entries[1:] else "the frame"
        if isinstance(entry, str | os.PathLike):
            with reading(os.fspath(entry)):
                for path, is_in_folder in _files(os.fspath(entry), others, caveats).items():
                    if not _is_repeat(path.resolve(), seen):
                        size = path.stat().st_size
                        sources.append(Source(_shown(path), path, None, size, is_in_folder))
                    elif not path.is_dir():  # a shell names each file of one table
                        repeats.append(_shown(path))
        elif any(entry is earlier for earlier in entries[:position]):
            repeats.append(name)
        else:
            sources.append(Source(name, frame=_frame(entry)))
    if not sources:
        raise InputError("nothing to read; give a path, a glob, a folder or a frame")
    if repeats:
        template = "Skipped {n:# exact repeat} of another input: {files:list}."
        caveats.append(Caveat("repeated_files", template, n=len(repeats), files=repeats))
    if others:
        template = "Skipped {n:# file} of other types: {files:list}."
        caveats.append(Caveat("other_files", template, n=len(others), files=others))
    return Listing(sources, list(dict.fromkeys(caveats)))


def unreadable(name: str, error: BaseException) -> InputError:
    reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
    return InputError("{file}: cannot read it: {reason}", "unreadable", file=name, reason=reason)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turn the failure to read a file into an error that names it."""
    try:
        yield
    except (OSError, EOFError, zlib.error, PolarsError, PanicException) as error:
        path = getattr(error, "filename", None)
        is_other = path and Path(path).absolute() != Path(name).absolute()
        raise unreadable(_shown(path) if path and is_other else name, error) from error
    except MemoryError as error:
        problem = "too large for memory; save it as JSON lines, CSV or Parquet"
        raise InputError(f"{name}: {problem}") from error
