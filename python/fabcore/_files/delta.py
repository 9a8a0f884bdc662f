"""The current version of a local Delta table."""

import re
from pathlib import Path

import polars as pl

from fabcore._files.sources import partitions, unreadable
from fabcore.errors import InputError

_WAY_OUT = (
    "write it as Parquet in a Fabric notebook and give that folder:"
    ' spark.table("NAME").write.parquet("Files/NAME")'
)


def open_delta(name: str, path: Path) -> list[Path] | pl.DataFrame:
    """Return the table's Parquet files if they hold its rows as they are, and else its rows."""
    try:
        import deltalake

        table = deltalake.DeltaTable(str(path.absolute()))
        uris, protocol = sorted(table.file_uris()), table.protocol()
        if any("://" in uri and not uri.startswith("file://") for uri in uris):
            raise InputError(f"{name}: its data is remote; fabcore reads only local files")
        features = set(protocol.reader_features or ()) - {"timestampNtz"}
        if "deletionVectors" in features:
            # Older polars refuses those, so deltalake's own engine reads the rows.
            if [*map(int, re.findall(r"\d+", deltalake.__version__))] < [1, 4]:
                raise NotImplementedError("its deletion vectors need deltalake 1.4 or later")
            rows = deltalake.QueryBuilder().register("rows", table).execute('SELECT * FROM "rows"')
            return pl.DataFrame(rows.read_all())
        files, keys = list(map(Path, uris)), set(table.metadata().partition_columns)
        # Version 2 of the protocol gives columns other names in the files.
        is_plain = not features and protocol.min_reader_version != 2
        if is_plain and files and all(f.is_file() and keys <= set(partitions(f)) for f in files):
            return files
        return pl.read_delta(str(path.absolute()))
    except (InputError, MemoryError):
        raise
    except ImportError as error:
        advice = f"pip install deltalake pyarrow, or {_WAY_OUT}"
        raise InputError(f'{name}: a Delta table needs the "delta" extra; {advice}') from error
    except Exception as error:  # deltalake's query engine raises plain Exceptions
        raise InputError(f"{unreadable(name, error)}; {_WAY_OUT}") from error
