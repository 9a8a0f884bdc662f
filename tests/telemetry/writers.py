"""Operations written as each Fabric source holds them, and saved as people save files."""

import csv
import gzip
import io
import json
import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

import polars as pl
import xlsxwriter

T0 = datetime(2026, 3, 17, 9, tzinfo=timezone.utc)
CAPACITY = "00000000-0000-4000-8000-0000000000c1"
OPERATION_EVENT = "Microsoft.Fabric.CapacityOperationEvents.Operation"


def at(seconds):
    return T0 + timedelta(seconds=seconds)


def operation(number=0, begin=None, seconds=4, **changes):
    begin = number * 7 if begin is None else begin
    return {
        "start": at(begin),
        "end": at(begin + seconds),
        "kind": "interactive",
        "cu_seconds": 24.5 + number,
        "workspace": "Ventas España",
        "item": "Ledger, monthly",
        "item_kind": "Dataset",
        "operation": "Query",
        "operation_id": f"fedd67ac-0000-4000-8000-{number:012x}",
        "user": "user@example.com",
        "status": "Success",
        "delay_seconds": 0.0,
    } | changes


def event(op, event_id=None, **changes):
    data = {
        "capacityId": CAPACITY,
        "capacitySku": "F8",
        "billingMode": "Capacity",
        "releaseType": "Public",
        "workspaceName": op["workspace"],
        "itemName": op["item"],
        "itemKind": op["item_kind"],
        "operationName": op["operation"],
        "operationId": op["operation_id"],
        "identityValue": op["user"],
        "utilizationType": op["kind"].title(),
        "status": op["status"],
        "capacityUnitMs": round(op["cu_seconds"] * 1000),
        "durationMs": (op["end"] - op["start"]) // timedelta(milliseconds=1),
        "throttlingDelayMs": round(op["delay_seconds"] * 1000),
        "operationStartTime": f"{op['start']:%Y-%m-%dT%H:%M:%S.%f}0Z",
        "consumptionStartTime": f"{op['end']:%Y-%m-%dT%H:%M:%S.%f}0Z",
    }
    event_id = event_id or f"event-{op['operation_id']}"
    return {"specversion": "1.0", "type": OPERATION_EVENT, "id": event_id, "data": data | changes}


def summary(timepoint, interactive=10.0, background=5.0, **changes):
    data = {
        "capacityId": CAPACITY,
        "capacitySku": "F8",
        "baseCapacityUnits": 8,
        "windowStartTime": f"{at(timepoint * 30):%Y-%m-%d %H:%M:%S}.0000000",
        "capacityUnitMs": (interactive + background) * 1000,
        "utilizationInteractive": interactive * 1000,
        "utilizationBackground": background * 1000,
        "overageTotalCapacityUnitMs": 0.0,
        "interactiveDelayThresholdPercentage": (interactive / 2 + background) / 2.4,
        "interactiveRejectionThresholdPercentage": 2.5,
        "backgroundRejectionThresholdPercentage": 2.0,
    }
    return {
        "type": "Microsoft.Fabric.Capacity.Summary",
        "id": f"s{timepoint}",
        "data": data | changes,
    }


def state(seconds, name):
    data = {"capacityId": CAPACITY, "transitionTime": at(seconds), "capacityState": name}
    return {"type": "Microsoft.Fabric.Capacity.State", "id": f"t{seconds}", "data": data}


def snake(name):
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()


EVENT_SHAPES = {
    "envelope": lambda e: e,
    "data as text": lambda e: e | {"data": json.dumps(e["data"])},
    "whole event": lambda e: {"Data": json.dumps(e), "EventProcessedUtcTime": "2030-01-01"},
    "bare": lambda e: {"id": e["id"], "type": e["type"]} | e["data"],
    "snake": lambda e: {"event_id": e["id"]} | {snake(k): v for k, v in e["data"].items()},
    "prefixed": lambda e: {"id": e["id"]} | {f"data.{k}": v for k, v in e["data"].items()},
}


def export_row(op, **changes):
    return {
        "Workspace": op["workspace"],
        "Item kind": op["item_kind"],
        "Item name": op["item"],
        "Operation": op["operation"],
        "Start": op["start"],
        "End": op["end"],
        "Status": op["status"],
        "User": op["user"],
        "Total CU (s)": op["cu_seconds"],
        "Timepoint CU (s)": op["cu_seconds"] / (10 if op["kind"] == "interactive" else 2880),
        "Throttling (s)": op["delay_seconds"],
        "Billing type": "Billable",
        "Operation ID": op["operation_id"],
    } | changes


def dax_row(op, older=False):
    table = f"Timepoint {op['kind'].title()} Detail"
    row = {
        f"{table}[Operation start time]": op["start"],
        f"{table}[Operation end time]": op["end"],
        f"{table}[Operation]": op["operation"],
        f"{table}[Operation Id]": op["operation_id"],
        f"{table}[Item]": "5e1f0000-0000-4000-8000-000000000000",
        f"{table}[Status]": op["status"],
        f"{table}[User]": f"<euii>{op['user']}</euii>",
        f"{table}[Total CU (s)]": op["cu_seconds"],
        f"{table}[Throttling (s)]": op["delay_seconds"],
        "Items[Workspace name]": op["workspace"],
        "Items[Item name]": op["item"],
        "Items[Item kind]": op["item_kind"],
    }
    return {k.title().replace(" ", "") if older else k: v for k, v in row.items()}


def history_rows(op, count=1, key="k"):
    """A row of the detail table, and its row of Item History Main."""
    detail = {
        "ItemHistoryUniquKey": key,
        "OperationStartTime": op["start"].replace(second=0, microsecond=0),
        "OperationEndTime": op["end"],
        "Status": op["status"],
        "CU (s)": op["cu_seconds"],
        "Duration (s)": (op["end"] - op["start"]).total_seconds() * count,
        "Throttling (s)": op["delay_seconds"] * count,
        "Operations": count,
    }
    main = {
        "ItemHistoryUniquKey": key,
        "WorkspaceName": op["workspace"],
        "ArtifactName": op["item"],
        "ArtifactKind": op["item_kind"],
        "OperationName": op["operation"],
        "UtilizationType": op["kind"].title(),
        "Billing type": "Billable",
    }
    return (
        {f"Item History Operation Detail[{k}]": v for k, v in detail.items()},
        {f"Item History Main[{k}]": v for k, v in main.items()},
    )


def history_row(op, count=1):
    detail, main = history_rows(op, count)
    return detail | main


def reply(*tables, **more):
    return {"results": [{"tables": [{"rows": rows}]} | more for rows in tables]}


def save_json(path, value):
    path.write_text(json.dumps(value, default=datetime.isoformat, indent=1), encoding="utf-8")
    return path


def save_lines(path, values, **options):
    lines = (json.dumps(value, default=datetime.isoformat, **options) for value in values)
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def save_parquet(path, rows):
    pl.DataFrame(rows, infer_schema_length=None).write_parquet(path)
    return path


TIME_SPELLINGS = (
    "%Y-%m-%dT%H:%M:%S",
    "%Y-%m-%d %H:%M:%S.%f",
    "%m/%d/%Y %I:%M:%S %p",
    "%d/%m/%Y %H:%M:%S",
    "%d.%m.%Y %H:%M:%S",
    "%Y/%m/%d %H:%M:%S",
    "%d-%b-%Y %H:%M:%S",
    "%B %d, %Y %I:%M:%S %p",
)


@dataclass(frozen=True)
class Form:
    separator: str = ","
    decimal: str = "."
    thousands: str = ""
    encoding: str = "utf-8"
    case: object = str
    title: bool = False
    empty_rows: bool = False
    newline: str = "\n"
    time: str = TIME_SPELLINGS[0]
    offset_hours: float | None = None
    zipped: bool = False

    def cell(self, value):
        if isinstance(value, datetime):
            if self.offset_hours is None:
                return value.strftime(self.time)
            there = value.astimezone(timezone(timedelta(hours=self.offset_hours)))
            return there.strftime(f"{self.time} %z")
        if isinstance(value, float):
            marks = {ord(","): self.thousands, ord("."): self.decimal}
            return f"{value:,.9f}".translate(marks)
        return json.dumps(value) if isinstance(value, dict) else value

    def lines(self, rows, cell):
        above = [["Capacity export"], []] if self.title else []
        body = [[cell(value) for value in row.values()] for row in rows]
        if self.empty_rows:
            body = [[], *body[:1], [None] * len(rows[0]), *body[1:], []]
        return [*above, [self.case(header) for header in rows[0]], *body]


PLAIN = Form()


def save_csv(path, rows, form=PLAIN):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=form.separator, lineterminator=form.newline)
    writer.writerows(form.lines(rows, form.cell))
    data = text.getvalue().encode(form.encoding)
    path.write_bytes(gzip.compress(data) if form.zipped else data)
    return path


def save_xlsx(path, rows, form=PLAIN, below=()):
    options = {"remove_timezone": True, "default_date_format": "m/d/yy h:mm:ss"}
    with xlsxwriter.Workbook(path, options | {"strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for number, line in enumerate([*form.lines(rows, lambda value: value), *below]):
            sheet.write_row(number, 0, line)
    return path


def assert_operations(telemetry, operations, ordered=True):
    names = list(operations[0])
    found = telemetry.operations.select(names).to_dicts()
    if not ordered:
        found, operations = (
            sorted(rows, key=lambda row: row["operation_id"]) for rows in (found, operations)
        )
    assert found == operations


def noted(telemetry, words):
    return any(words in note for note in telemetry.notes)
