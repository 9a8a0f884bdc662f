"""Files that lie in a folder of telemetry, but are plainly something else."""

import re

import polars as pl

from fabcore._files import Chunk, Source, split_header, typed_time
from fabcore._util import encoding_of
from fabcore.errors import InputError

# Headers of a cost in CU-seconds. Few other tables have a cell like these.
_SIGNS = re.compile(
    r"(total|timepoint)?cus(econds)?|capacityunitms|microsoftfabriccapacity.*"
    r"|(interactive|background)(cus?(econds)?|%|percentage)|utilization(interactive|background)"
)
# A budget may be in CU too, and a department be called so, so these count only beside times.
_CU_HEADER = re.compile(r"(?<![A-Za-z])(?i:cus?)(?![a-z])")
_TIME = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}")
_OWN_ANSWER = re.compile(rb'\{\s*"version": ?\d+,\s*"answer":')
_HEAD_BYTES = 1 << 16
# Whatever is wrong with a file of these types, it is not for lack of being a table.
_TABLES = (".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".gz")


def is_stray(source: Source, chunk: Chunk | None, error: InputError) -> bool:
    """Return whether to skip a source that was refused, at `chunk` or before it gave one."""
    if not (source.is_in_folder and source.path and error.code != "unreadable"):
        return False
    suffix, head = source.path.suffix.lower(), b""
    if source.path.is_file():
        with source.path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    is_archive = source.path.name.lower().endswith((".zip", ".tar.gz"))
    if error.code == "other_command" or is_archive or _OWN_ANSWER.match(head):
        return True
    # Only CSV guards formulas, and a Parquet file that reads as CSV is damaged.
    if chunk and not (chunk.guards_formulas and suffix in _TABLES[:-1]):
        headers = chunk.frame.columns
        text = chunk.frame.head(20).select(pl.col(pl.String, pl.Enum))
        cells = [cell for column in text for cell in column.drop_nulls()]
        # Times in place of headers are rows that have lost theirs.
        is_headless = len(headers) > 3 and any(":" in h and typed_time(h) for h in headers)
        return not is_headless and _lack_signs(headers, cells, pl.Datetime in chunk.frame.dtypes)
    if suffix in _TABLES or not head:
        return False
    if (encoding := encoding_of(head)) is None:
        return suffix in ("", ".txt")
    cells = re.split(r'[,;|"\t\r\n]', head.decode(encoding, errors="replace"))
    return _lack_signs(cells, cells)


def _lack_signs(headers: list[str], cells: list[str], has_times: bool = False) -> bool:
    words = {split_header(cell)[1] for cell in (*headers, *cells) if len(cell) < 80}
    is_hinted = words & {"interactive", "background"} or any(map(_CU_HEADER.search, headers))
    has_times |= any(map(_TIME.match, cells))
    return not (any(map(_SIGNS.fullmatch, words)) or (is_hinted and has_times))
