"""What the caller named, as a list of files and frames."""

import filecmp
import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Protocol, TypeAlias
from urllib.parse import unquote

import msgspec
import polars as pl

from fabcore._util import require_own_threads
from fabcore.errors import InputError
from fabcore.wording import Caveat, Weight

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_DATA_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".pq"}
_DATA_SUFFIXES |= {".xlsx", ".xlsm", ".xls", ".gz", ".zip", ""}
_ABOUT_THE_DATA = {"readme", "license", "licence", "notice"}
_EDGE_BYTES = 4096
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
STORE_MANIFEST = "_fabcore.json"


class Frame(Protocol):
    """A polars, pandas or Arrow table."""

    @property
    def columns(self) -> Any: ...


SourceLike: TypeAlias = str | os.PathLike[str] | Frame | Iterable["SourceLike"]


@dataclass(frozen=True)
class Source:
    """A file, a Delta table's folder, or a frame."""

    name: str
    path: Path | None = None
    frame: pl.DataFrame | None = None
    size_bytes: int = 0
    # Whether it is Parquet in fabcore's columns, whose rows were cleaned and checked before.
    is_checked: bool = False
    # Whether the user named only a folder that holds it.
    is_in_folder: bool = False


@dataclass
class Listing:
    sources: list[Source] = field(default_factory=list)
    caveats: list[Caveat] = field(default_factory=list)

    @property
    def notes(self) -> list[Caveat]:
        return self.caveats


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
        held = list(_walk(match, [], frozenset()))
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


def _is_data(path: Path) -> bool:
    is_about = path.stem.lower() in _ABOUT_THE_DATA and path.suffix.lower() in ("", ".txt")
    return path.is_file() and path.suffix.lower() in _DATA_SUFFIXES and not is_about


def _whole_tables(matches: list[Path], caveats: list[Caveat]) -> list[Path]:
    """Return the matches, with a Delta table for its files: only its log says which are current."""
    folders = sorted({folder for match in matches for folder in match.parents})
    for table in filter(is_delta, folders):
        template = "Read the whole Delta table {table}, as its files include replaced rows."
        caveats.append(Caveat("whole_delta_table", template, Weight.ASIDE, table=_shown(table)))
        matches = [table if table in match.parents else match for match in matches]
    return matches


def _walk(path: Path, passed_over: list[str], above: frozenset[Path]) -> Iterator[Path]:
    if not path.is_dir() or is_delta(path) or is_store(path):
        yield path
    elif path.resolve() not in above:  # a link may lead back up
        for child in sorted(path.iterdir()):
            if _is_hidden(child):
                continue
            if child.is_dir() or _is_data(child):
                yield from _walk(child, passed_over, above | {path.resolve()})
            else:
                passed_over.append(_shown(child))


def _paths(given: str, passed_over: list[str], caveats: list[Caveat]) -> dict[Path, bool]:
    """Return the files that a path or glob stands for, and whether each was found in a folder."""
    if _URL.match(given):
        raise InputError(f"{given}: fabcore reads only local files; download it first")
    literal = Path(os.path.expanduser(given))  # noqa: PTH111 (Path's own raises for "~$x")
    if given and literal.exists():
        named = [literal]
    else:
        matches = sorted(glob.glob(str(literal), recursive=True)) if given else []  # noqa: PTH207
        named = [Path(match) for match in matches if not _is_hidden(Path(match))]
        if not named:
            problem = "no file matches" if re.search(r"[*?]", given) else "no such file or folder"
            raise InputError(f"{given}: {problem}")
    named = list(dict.fromkeys(_whole_tables(named, caveats)))
    tops = set(named)
    paths = {
        path: path not in tops for top in named for path in _walk(top, passed_over, frozenset())
    }
    if not paths:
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
    except pl.exceptions.PolarsError as error:
        raise InputError(f"cannot read the frame: {error}") from error
    raise InputError(
        f"cannot read a value of type {type(given).__name__}; give a path, a glob, a folder, or a"
        " polars, pandas or Arrow frame"
    )


def _flatten(given: Iterable[Any]) -> Iterator[Any]:
    for entry in given:
        is_many = isinstance(entry, list | tuple | set | Iterator)
        if is_many and not hasattr(entry, "__arrow_c_stream__"):
            yield from _flatten(sorted(entry, key=str) if isinstance(entry, set) else entry)
        else:
            yield entry


def _fingerprint(path: Path) -> object:
    """Return a value that is equal for copies of a file, and rarely for anything else."""
    if not path.is_file():
        return path.resolve()
    with path.open("rb") as stream:
        head = stream.read(_EDGE_BYTES)
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(size - _EDGE_BYTES, 0))
        return size, hash(head), hash(stream.read())


def list_sources(*given: Any) -> Listing:
    """Return the files and frames in globs, folders and lists. An exact copy counts once."""
    require_own_threads()
    listing = Listing()
    passed_over: list[str] = []
    repeats: list[str] = []
    alike: dict[object, list[Path]] = {}
    entries = list(_flatten(given))
    seen_frames = set()
    for position, entry in enumerate(entries, 1):
        if not isinstance(entry, str | os.PathLike):
            name = "the frame" if len(entries) == 1 else f"frame {position}"
            if id(entry) in seen_frames:
                repeats.append(name)
            else:
                seen_frames.add(id(entry))
                listing.sources.append(Source(name, frame=_frame(entry)))
            continue
        try:
            for path, is_in_folder in _paths(
                os.fspath(entry), passed_over, listing.caveats
            ).items():
                if is_delta(path) and any(source.path == path for source in listing.sources):
                    continue  # a shell names each of its files
                same_size = alike.setdefault(
                    (_fingerprint(path), *(f for f in path.resolve().parent.parts if "=" in f)), []
                )
                if any(path.samefile(t) or filecmp.cmp(path, t, shallow=False) for t in same_size):
                    repeats.append(_shown(path))
                else:
                    same_size.append(path)
                    size = path.stat().st_size
                    listing.sources.append(
                        Source(_shown(path), path, None, size, False, is_in_folder)
                    )
        except OSError as error:
            raise unreadable(str(error.filename or entry), error) from error
    listing.caveats = list(dict.fromkeys(listing.caveats))
    if not listing.sources:
        raise InputError("nothing to read; give a path, a glob, a folder or a frame")
    if repeats:
        template = "Skipped {n:# exact repeat} of another input: {files:list}."
        listing.caveats.append(Caveat("repeated_files", template, n=len(repeats), files=repeats))
    if passed_over:
        template = "Skipped {n:# file} of other types: {files:list}."
        listing.caveats.append(
            Caveat("other_files", template, n=len(passed_over), files=passed_over)
        )
    return listing


def unreadable(name: str, error: BaseException) -> InputError:
    reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
    return InputError("{file}: cannot read it: {reason}", "unreadable", file=name, reason=reason)
