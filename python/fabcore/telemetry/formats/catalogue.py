"""Every format of telemetry with its reader. `headers.csv` has the headers that tell each."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from fabcore._files import ChunkReader
from fabcore._util import packaged_rows
from fabcore.telemetry import bill, schema
from fabcore.telemetry.formats import common, events, lists, operations, series, totals
from fabcore.telemetry.parsed import Context, Format, Holds, Trust

_HEADERS = packaged_rows("fabcore.telemetry.formats", "headers.csv")
_Read = Callable[[ChunkReader, Context], pl.DataFrame]


def _format(name: str, holds: Holds, trust: Trust, read: _Read, **options: Any) -> Format:
    """Return a format with the columns that are listed under its name."""
    own = schema.OPERATIONS if holds == "operations" else schema.SERIES
    fields = {column: [column] for column in own if trust == Trust.CANONICAL}
    needs = defaultdict(list)
    for column, needed, headers in _columns_of(name):
        fields[column] = headers.split("|") if headers else fields[column]
        if needed:
            needs[column if needed == "yes" else needed].append(column)
    return Format(name, holds, trust, fields, tuple(map("|".join, needs.values())), read, **options)


def _columns_of(table: str) -> list[list[str]]:
    """Return a table's rows of `headers.csv`, after those of the groups that it includes."""
    rows = [row[1:] for row in _HEADERS if row[0] == table]
    groups = rows.pop(0)[2].split("|") if rows[0][0] == "includes" else []
    return [row for group in groups for row in _columns_of(group)] + rows


CANONICAL = _format("fabcore operations", "operations", Trust.CANONICAL, common.own, mappable=True)
OPERATION_EVENTS = _format("operation events", "operations", Trust.EVENTS, events.operations)
SUMMARY_EVENTS = _format("Summary events", "series", Trust.EVENTS, events.summaries)
STATE_EVENTS = _format("State events", "states", Trust.EVENTS, events.states)
WORKLOADS = _format("Summary events by workload", "breakdown", Trust.EVENTS, lists.read)
EXPORT = _format(
    "Metrics app timepoint table",
    "operations",
    Trust.EXPORT,
    operations.timepoint_table,
    mappable=True,
    fits=operations.is_timepoint_table,
)
# The same table, queried from the app's model.
EXPORT_REPLY = replace(EXPORT, name="DAX timepoint detail", trust=Trust.MODEL)
_OTHER_CHART = "Metrics app chart of throttling or overage"
_OVERAGES = "DAX Timepoint Overage Detail"
# The first that fits wins, so a format stands before any whose columns it includes.
FORMATS = (
    *bill.FORMATS,
    CANONICAL,
    OPERATION_EVENTS,
    SUMMARY_EVENTS,
    STATE_EVENTS,
    WORKLOADS,
    EXPORT,
    _format("Item History", "operations", Trust.HISTORY, operations.item_history),
    _format("DAX Item History Summary", "sizes", Trust.HISTORY, series.sizes, fits=series.is_sizes),
    _format("Metrics app chart", "series", Trust.EXPORT, series.of_budget),
    _format("fabcore series", "series", Trust.CANONICAL, series.own, mappable=True),
    _format("FUAM timepoints", "series", Trust.COPY_OF_MODEL, series.of_budget),
    _format("DAX CU Detail", "series", Trust.MODEL, series.cu_detail),
    _format(_OVERAGES, "carryforward", Trust.MODEL, series.readings, fits=series.is_overages),
    _format(_OTHER_CHART, "carryforward", Trust.EXPORT, series.other_chart),
    _format("DAX System Events", "states", Trust.MODEL, events.states),
    _format("Item History Main", "lookup", Trust.HISTORY, operations.item_history_main),
    _format("Chargeback daily totals", "totals", Trust.MODEL, totals.read, mappable=True),
    _format("FUAM daily totals", "totals", Trust.COPY_OF_MODEL, totals.read, mappable=True),
    _format("Metrics app items matrix", "totals", Trust.EXPORT, totals.read),
    _format("Chargeback domains", "domains", Trust.MODEL, lists.read),
    _format("semantic model sizes", "facts", Trust.MODEL, lists.read),
    _format("capacities and their regions", "facts", Trust.MODEL, lists.read, fits=lists.is_list),
    _format("names of items", "names", Trust.COPY_OF_MODEL, lists.read, fits=lists.is_list),
    _format("names of workspaces", "names", Trust.COPY_OF_MODEL, lists.read, fits=lists.is_list),
)
