"""One run of `anonymize`: the copy is written aside, and put in place once it is whole."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from fabcore._files import would_read
from fabcore._util import exit_on_sigterm, write_table
from fabcore.anonymizing.disguise import Disguise
from fabcore.anonymizing.layout import files_of
from fabcore.answers import Answer, Table
from fabcore.errors import InputError
from fabcore.telemetry import TelemetryLike, read
from fabcore.wording import Caveat

_REVEALS = [
    "When each operation ran and what it cost, and so your working hours and time zone.",
    "Each capacity's SKU, region, pauses and throttling, and so roughly what you pay.",
    "How many workspaces, items and users there are, which go together, and the sizes of models.",
    "Fabric's own names for operations, item kinds and statuses.",
    "Someone who knows when a job or a person works may recognise them.",
]


@dataclass(frozen=True, repr=False)
class Anonymized(Answer):
    """`files` has the rows in each file. `reveals` says what the copy still shows."""

    folder: str
    files: dict[str, int]
    caveats: list[Caveat]
    reveals = _REVEALS
    _JSON_KEYS = ("folder", "files", "reveals")

    def _answer(self) -> str:
        return f"Wrote a copy with no names, ids or emails to {self.folder}."

    def _tables(self) -> Iterator[Table]:
        files = pl.DataFrame({"file": list(self.files), "rows": list(self.files.values())})
        yield Table("files", files, files.columns)
        reveals = pl.DataFrame({"reveals": self.reveals})
        yield Table("reveals", reveals, reveals.columns, "It still reveals", is_list=True)


def anonymize(telemetry: TelemetryLike, output: str | os.PathLike[str]) -> Anonymized:
    """Return the account of writing a copy that replays to the same figures, into a new folder.

    Every name, id and email is replaced through a random salt that is not stored, so two copies
    cannot be matched by name. Columns that fabcore does not know are dropped.
    """
    folder = check_output(output, telemetry if isinstance(telemetry, list | tuple) else [telemetry])
    original = read(telemetry)
    original.check()
    if not (files := files_of(original)):
        original.require_replayable()
    disguise = Disguise(files.values())
    try:
        with exit_on_sigterm(), TemporaryDirectory(".part", ".fabcore.", folder.parent) as scratch:
            copy = Path(scratch, "copy")
            copy.mkdir()
            for name, rows in files.items():
                write_table(disguise.applied(rows), copy / name)
            if folder.exists():
                folder.rmdir()  # refused unless it is still empty
            copy.rename(folder)
    except OSError as error:
        raise InputError(f"{output}: cannot write it: {error.strerror or error}") from error
    note = Caveat("bill_left_out", "The copy has no bill, so it takes list prices.")
    heights = {name: rows.height for name, rows in files.items()}
    return Anonymized(os.fspath(output), heights, [note] if original.billed else [])


def check_output(output: str | os.PathLike[str], inputs: Iterable[object]) -> Path:
    """Return the copy's folder, which must hold nothing and lie outside the inputs."""
    folder = Path(os.path.realpath(os.path.expanduser(output)))  # noqa: PTH111
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{output}: it exists; name a new or empty folder")
    if not folder.parent.is_dir():
        raise InputError(f"{output}: cannot write it: the folder above it does not exist")
    for given in (os.fspath(each) for each in inputs if isinstance(each, str | os.PathLike)):
        if would_read(given, folder / "operations.parquet"):
            raise InputError(
                f"{output}: the copy would be read as part of {given} next time; write it elsewhere"
            )
    return folder
