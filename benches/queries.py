"""The DuckDB queries that a capable user would write to sum up the same files.

Each returns the number of operations and their CU-seconds. None replays anything.
"""

import duckdb

# The fields that fabcore keeps.
_FIELDS = {
    **dict.fromkeys(
        (
            *("capacityId", "capacityName", "capacitySku", "billingMode", "releaseType"),
            *("workspaceId", "workspaceName", "itemId", "itemName", "itemKind", "operationName"),
            *("operationId", "identityValue", "utilizationType", "status"),
        ),
        "VARCHAR",
    ),
    **dict.fromkeys(("capacityUnitMs", "durationMs", "throttlingDelayMs"), "DOUBLE"),
    **dict.fromkeys(
        ("operationStartTime", "consumptionStartTime", "windowStartTime", "windowEndTime"),
        "TIMESTAMP",
    ),
}
_STRUCT = f"STRUCT({', '.join(f'{name} {kind}' for name, kind in _FIELDS.items())})"
_SHAPE = "{" + ", ".join(f'"{name}": "{kind}"' for name, kind in _FIELDS.items()) + "}"
_TYPED = ", ".join(f"data.{name}::{kind} as {name}" for name, kind in _FIELDS.items())
_EVENTS = {
    ".jsonl": f"""select id, type, data.* from read_json($path, format = 'newline_delimited',
                  columns = {{id: 'VARCHAR', type: 'VARCHAR', data: '{_STRUCT}'}})""",
    ".csv": f"""select id, type, unnest(from_json(data, '{_SHAPE}'))
                from read_csv($path, all_varchar = true)""",
    ".parquet": f"select id, type, {_TYPED} from read_parquet($path)",
}
_BY_WINDOW = """select windowStartTime, windowEndTime, utilizationType,
                       count(*) as operations, sum(capacityUnitMs) / 1000 as cu_seconds
                from events group by all"""
_BY_CLASS = """select smoothing_start, smoothing_end, capacity, kind, status, billable, operation,
                      item_kind, delay_seconds > 0, count(*) as operations,
                      sum(cu_seconds) as cu_seconds
               from read_parquet($path) group by all"""


def _totals(database, query, path=None):
    sums = database.sql(query, params=path and {"path": str(path)}).to_arrow_table()
    return sums["operations"].to_numpy().sum(), sums["cu_seconds"].to_numpy().sum()


def events(path):
    """Load the fields, typed, keep one row per event id, then group by window.

    Copies are found from the ids alone, which is faster than `distinct on` over whole rows.
    """
    with duckdb.connect() as database:
        database.execute(f"create table events as {_EVENTS[path.suffix]}", {"path": str(path)})
        database.execute(
            "delete from events where rowid not in (select min(rowid) from events group by id)"
        )
        return _totals(database, _BY_WINDOW)


def named(path):
    """Group by window and every column that decides a class, and count the distinct ids.

    The ids have a query of their own, which is faster than counting them by group.
    """
    with duckdb.connect() as database:
        ids = "select count(distinct operation_id) from read_parquet($path)"
        [(operations,)] = database.execute(ids, {"path": str(path)}).fetchall()
        return operations, _totals(database, _BY_CLASS, path)[1]
