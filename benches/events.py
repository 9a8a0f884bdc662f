"""Named operations as the files that Fabric writes: events in three forms, and app exports."""

import polars as pl

from benches import workloads

_STEP = 250_000


def _events(rows, seed):
    def time(name):
        return pl.col(name).dt.to_string("%Y-%m-%dT%H:%M:%S%.6f0Z")

    def id_of(name):
        return pl.col(name).str.extract(r"(\d+)$").str.zfill(12).pipe(_guid, len(name))

    data = pl.struct(
        capacityId=pl.lit("00000000-0000-4000-8000-0000000000c1"),
        capacityName="capacity",
        capacitySku=pl.lit("F256"),
        billingMode=pl.lit("Capacity"),
        releaseType=pl.lit("Public"),
        workspaceId=id_of("workspace"),
        workspaceName="workspace",
        itemId=id_of("item"),
        itemName="item",
        itemKind="item_kind",
        operationName="operation",
        operationId="operation_id",
        identityValue="user",
        utilizationType=pl.col("kind").str.to_titlecase(),
        status="status",
        capacityUnitMs=(pl.col("cu_seconds") * 1000).round().cast(pl.Int64),
        durationMs=(pl.col("end") - pl.col("start")).dt.total_milliseconds(),
        throttlingDelayMs=pl.lit(0),
        operationStartTime=time("start"),
        consumptionStartTime=time("end"),
        windowStartTime=time("smoothing_start"),
        windowEndTime=time("smoothing_end"),
    )
    return rows.select(
        specversion=pl.lit("1.0"),
        type=pl.lit("Microsoft.Fabric.CapacityOperationEvents.Operation"),
        id=workloads.guids(rows.height, seed),
        time=time("end"),
        dataschemaversion=pl.lit("1.2"),
        data=data,
    )


def _guid(digits, kind):
    return pl.lit(f"fedd67ac-{kind:04}-4000-8000-") + digits


def write_events(path, total):
    """Write JSON lines, CSV with `data` as JSON text, or Parquet, going by the extension."""
    rows = workloads.named(workloads.standard(total))
    parts = (_events(rows[at : at + _STEP], 100 + at) for at in range(0, total, _STEP))
    if path.suffix == ".parquet":
        pl.concat(parts).write_parquet(path)
        return
    with path.open("wb") as file:
        for part in parts:
            if path.suffix == ".csv":
                part = part.with_columns(pl.col("data").struct.json_encode())
                part.write_csv(file, include_header=not file.tell())
            else:
                part.write_ndjson(file)


def write_exports(folder, files, rows=150_000):
    """Write the Metrics app's timepoint table every five minutes, as CSV with US dates."""
    operations = workloads.named(workloads.standard(rows, files // 288 + 1, first_day=14))
    timepoints = (pl.col("smoothing_end") - pl.col("smoothing_start")).dt.total_seconds() / 30
    columns = {
        "Workspace": "workspace",
        "Item kind": "item_kind",
        "Item name": "item",
        "Operation": "operation",
        "Start": "start",
        "End": "end",
        "Status": "status",
        "User": "user",
        "Duration (s)": (pl.col("end") - pl.col("start")).dt.total_seconds(),
        "Total CU (s)": "cu_seconds",
        "Timepoint CU (s)": (pl.col("cu_seconds") / timepoints).round(4),
        "Throttling (s)": pl.lit(0),
        "Billing type": pl.lit("Billable"),
        "Operation ID": "operation_id",
        "Smoothing start": "smoothing_start",
        "Smoothing end": "smoothing_end",
    }
    table = operations.select(**columns, file=pl.col("start").dt.truncate("5m"))
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(table.partition_by("file", include_key=False)[:files]):
        part.write_csv(folder / f"data ({number}).csv", datetime_format="%-m/%-d/%Y %-I:%M:%S %p")
