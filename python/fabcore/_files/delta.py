"""The current version of a local Delta table."""

import re
from pathlib import Path
from typing import Any

import polars as pl

from fabcore._files.sources import unreadable
from fabcore.errors import InputError

_APPLIES_DELETION_VECTORS = (1, 4)
_WAY_OUT = (
    "write it as Parquet in a Fabric notebook and give that folder:"
    ' spark.table("NAME").write.parquet("Files/NAME")'
)


def read_delta(name: str, path: Path) -> pl.DataFrame:
    """Return the table's rows, without those that its deletion vectors mark."""
    try:
        import deltalake

        table = deltalake.DeltaTable(str(path.absolute()))
        if any("://" in uri and not uri.startswith("file://") for uri in table.file_uris()):
            raise InputError(f"{name}: its data is remote; fabcore reads only local files")
        if "deletionVectors" in (table.protocol().reader_features or ()):
            return _without_deleted_rows(table)
        return pl.read_delta(str(path.absolute()))
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f'{name}: a Delta table needs fabcore\'s "delta" extra; pip install deltalake pyarrow,'
            f" or {_WAY_OUT}"
        ) from error
    except MemoryError:
        raise
    except Exception as error:  # deltalake's query engine raises plain Exceptions
        raise InputError(f"{unreadable(name, error)}; {_WAY_OUT}") from error


def _without_deleted_rows(table: Any) -> pl.DataFrame:
    """Return the rows through deltalake's own engine: older polars refuses deletion vectors."""
    import deltalake

    if tuple(map(int, re.findall(r"\d+", deltalake.__version__)[:2])) < _APPLIES_DELETION_VECTORS:
        floor = ".".join(map(str, _APPLIES_DELETION_VECTORS))
        raise NotImplementedError(f"its deletion vectors need deltalake {floor} or later")
    rows = deltalake.QueryBuilder().register("rows", table).execute('SELECT * FROM "rows"')
    return pl.DataFrame(rows.read_all())
