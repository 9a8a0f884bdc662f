"""A stand-in for the Metrics app's model: its tables, its clock, its retention and its caps.

It shares no code with fabcore, and refuses any DAX that it does not understand.
"""

import json
import operator
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from functools import cache

import polars as pl

CAPACITY = "0a1b2c3d-0000-4000-8000-00000000abcd"
OTHER_CAPACITY = "ffffffff-0000-4000-8000-00000000abcd"
DETAIL, MAIN = "Item History Operation Detail", "Item History Main"
SERIES, OVERAGE, EVENTS = "CU Detail", "Timepoint Overage Detail", "System Events"
SIZES, ITEMS = "Max Memory By Item", "Items"
SUMMARY, DAILY = "Item History Summary", "Metrics By Item Operation And Day"
ON_DEMAND = "Metrics By Item And Operation And Day For Workload Autoscale"
KEY = "ItemHistoryUniquKey"
NOW = datetime(2026, 3, 31, 6, 0, tzinfo=timezone.utc)
DAY, HOUR, MINUTE = timedelta(days=1), timedelta(hours=1), timedelta(minutes=1)
RETENTION = {
    DETAIL: ("OperationStartTime", 30 * DAY),
    SUMMARY: ("WindowStartTime", 30 * DAY),
    SERIES: ("Window start time", 14 * DAY),
    OVERAGE: ("Window start time", 14 * DAY),
    EVENTS: ("Capacity state transition time", 14 * DAY),
}

STRING = r'"(?:[^"]|"")*"'
QUERY = re.compile(
    r"(?:DEFINE\s+MPARAMETER '(?:(?P<list>CapacitiesList)|CapacityID)' = "
    rf"(?(list)\{{)(?P<capacity>{STRING})(?(list)\}})\s+"
    rf"(?:MPARAMETER 'RegionName' = (?P<region>{STRING})\s+)?)?EVALUATE (?P<body>.+)"
)
CONDITION = re.compile(
    r"'(?P<table>[^']+)'\[(?P<column>[^\]]+)\] (?:"
    r"(?P<sign><|>=) (?:\(DATE\((?P<date>[\d, ]+)\) \+ TIME\((?P<time>[\d, ]+)\)\)"
    rf"|(?P<number>[\d.]+))|IN \{{(?P<list>{STRING}(?:, {STRING})*)\}})(?: && |$)"
)


class HttpError(Exception):
    def __init__(self, status_code):
        super().__init__("the service said no")
        self.status_code = status_code


class Clock:
    """Time that passes only when someone sleeps or a test sets `now`."""

    def __init__(self):
        self.now = NOW
        self.slept_seconds = 0.0

    def sleep(self, seconds):
        self.slept_seconds += seconds

    def monotonic(self):
        return (self.now - NOW).total_seconds() + self.slept_seconds


def unquote(literal):
    return literal and literal[1:-1].replace('""', '"')


def item(key, kind="Background"):
    return {
        KEY: key,
        "WorkspaceName": "Comptabilité",
        "ArtifactName": f"Item {key}",
        "ArtifactKind": "Dataset",
        "OperationName": "Query" if kind == "Interactive" else "Dataset Scheduled Refresh",
        "UtilizationType": kind,
        "Experience": "AS",
        "Billing type": "Billable",
    }


def operation(start, cu_seconds, key="refresh", count=1, status="Success", lasts=MINUTE):
    return {
        "OperationStartTime": start,
        "OperationEndTime": start + lasts,
        "WindowStartTime": start,
        "WindowEndTime": start + DAY,
        "Day": start.replace(hour=0, minute=0),
        "Status": status,
        "CU (s)": float(cu_seconds),
        "Duration (s)": int(lasts.total_seconds()),
        "Throttling (s)": 0,
        "Operations": count,
        KEY: key,
    }


def state_change(time, state, reason):
    return {
        "Capacity Id": CAPACITY.upper(),
        "Capacity state transition time": time,
        "Capacity state": state,
        "Capacity state change reason": reason,
    }


@cache
def history(step):
    """An F8 from 40 days before NOW to 40 after, with a timepoint every `step`."""
    times = pl.datetime_range(NOW - 40 * DAY, NOW + 40 * DAY, step, eager=True)
    windows = pl.DataFrame({"Window start time": times})
    series = windows.with_columns(
        **{
            "Interactive": pl.int_range(pl.len()) * 7919 % 10_007 / 100,
            "Background": 20.5,
            "Base capacity units": 8,
            "SKU": pl.lit("F8"),
            "Interactive delay %": 0.25,
            "Interactive rejection %": 0.125,
            "Background rejection %": 0.085,
            "Processed overage": pl.lit(None, pl.Float64),
            "CU limit": 1,
        }
    )
    debts = ("Carry forward add", "Carry forward burndown", "Cumulative carry forward")
    starts = [NOW + n * 3 * HOUR for n in range(-320, 320)]
    return {
        SERIES: series,
        OVERAGE: windows.with_columns(**dict.fromkeys(debts, 0.0)),
        EVENTS: pl.DataFrame([state_change(NOW - DAY, "Active", "NotOverloaded")]),
        MAIN: pl.DataFrame([item("refresh"), item("query", "Interactive")]),
        DETAIL: pl.DataFrame(
            [operation(start, 1_000 + n) for n, start in enumerate(starts)]
            # Two rows that are equal in every column, and both real.
            + 2 * [operation(start, 2.5, "query", count=3) for start in starts]
        ),
        "Capacities": pl.DataFrame(
            {
                "Capacity Id": [CAPACITY.upper(), OTHER_CAPACITY.upper()],
                "Capacity name": ["Production", "Sandbox"],
                "Region": ["Default", "West Europe"],
                "Region without default": ["East US", "West Europe"],
            }
        ),
    }


@dataclass
class Model:
    clock: Clock
    tables: dict = field(default_factory=lambda: dict(history(20 * MINUTE)))
    shape: str = "polars"
    utc_offset: timedelta = timedelta()
    needs_region: str | None = None
    max_rows: int = 100_000
    max_values: int = 1_000_000
    max_bytes: int = 15 * 2**20
    sends_blanks: bool = False
    calls: list = field(default_factory=list)

    def add(self, table, rows):
        self.tables[table] = pl.concat([self.tables[table], pl.DataFrame(rows)], how="diagonal")

    def held(self, table):
        """What the app has now, in UTC."""
        if table not in RETENTION:
            return self.tables[table]
        column, kept = RETENTION[table]
        now = self.clock.now
        return self.tables[table].filter(pl.col(column).is_between(now - kept, now))

    def __call__(self, dax):
        if sum(at > self.clock.monotonic() - 60 for at, _ in self.calls[-120:]) >= 120:
            raise AssertionError("a 121st call within a minute")
        self.calls.append((self.clock.monotonic(), dax))
        query = QUERY.fullmatch(dax)
        counted = re.fullmatch(r'ROW\("Rows", COUNTROWS\((.+)\)\)', query["body"])
        sampled = re.fullmatch(r"TOPN\(1, (.+)\)", query["body"])
        table, conditions = self._parse((counted or sampled or [0, query["body"]])[1])
        if table not in self.tables:
            return self._refuse(f"Query (3, 17) Cannot find table '{table}'.")
        for column in (name for each in conditions for name in each.meta.root_names()):
            if column not in self.tables[table].columns:
                return self._refuse(
                    f"Query (3, 9) Column '{column}' in table '{table}' cannot be found or may "
                    "not be used in this expression."
                )
        local = (pl.selectors.datetime() + self.utc_offset).dt.replace_time_zone(None)
        rows = self.held(table).with_columns(local).filter(pl.lit(True), *conditions)
        known = unquote(query["capacity"]) in (CAPACITY, OTHER_CAPACITY)
        routed = self.needs_region in (None, unquote(query["region"]))
        if table != "Capacities" and not (known and routed):
            rows = rows.clear()
        if counted:
            return self._reply(pl.DataFrame({"[Rows]": [rows.height]}))
        rows = rows.head(1) if sampled else rows
        return self._reply(rows.rename(lambda column: f"{table}[{column}]"))

    def _refuse(self, message):
        if self.shape == "json":
            return {"error": {"code": "DatasetExecuteQueriesError", "message": message}}
        raise RuntimeError(message)

    def _parse(self, expression):
        if whole := re.fullmatch(r"'([^']+)'", expression):
            return whole[1], []
        table, rest = re.fullmatch(r"FILTER\('([^']+)', (.+)\)", expression).groups()
        conditions = []
        while rest:
            found = CONDITION.match(rest)
            assert found["table"] == table
            column, rest = pl.col(found["column"]), rest[found.end() :]
            if found["list"]:
                conditions.append(column.is_in([*map(unquote, re.findall(STRING, found["list"]))]))
                continue
            if found["number"]:
                value = float(found["number"])
            else:
                parts = map(int, f"{found['date']},{found['time']}".split(","))
                value = datetime(*parts, tzinfo=timezone.utc).replace(tzinfo=None)
            conditions.append({"<": operator.lt, ">=": operator.ge}[found["sign"]](column, value))
        return table, conditions

    def _reply(self, rows):
        """Only the JSON reply admits to a cut."""
        as_text = rows.with_columns(pl.selectors.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S"))
        lines = pl.Series(as_text.write_ndjson().splitlines(), dtype=pl.String)
        fit_bytes = (lines.str.len_bytes().cum_sum() <= self.max_bytes).sum()
        fit = min(self.max_rows, self.max_values // rows.width, fit_bytes)
        if self.shape == "polars":
            return rows.head(fit)
        if self.shape == "pandas":
            return rows.head(fit).to_pandas().convert_dtypes()
        sent = json.loads(as_text.head(fit).write_json())
        if not self.sends_blanks:
            sent = [{h: value for h, value in row.items() if value is not None} for row in sent]
        if self.shape == "rows":
            return sent
        result = {"tables": [{"rows": sent}]}
        if fit < rows.height:
            result["error"] = {"message": f"More than {fit} rows in a query result"}
        return {"results": [result]}
