"""An answer as a workbook: a sheet per table, and one that says what they are about."""

import os
from collections.abc import Sequence
from typing import Any

import polars as pl

from fabcore._util import new_sheet, sheet_rows, whole_workbook
from fabcore.answers.columns import column_of
from fabcore.answers.tables import Scope, Table, sums_of
from fabcore.wording import heading, zoned

_TEXT_WIDTH = 110


def _add_table(workbook: Any, table: Table, currency: str) -> None:
    rows = sheet_rows(table.rows)
    sheet = new_sheet(workbook, heading(table.name))
    sums = sums_of(rows, [name for name in table.totals if name in rows.columns])
    bold = workbook.add_format({"bold": True})
    for position, values in enumerate(rows):
        column = column_of(values.name, values.dtype, currency)
        dated = "yyyy-mm-dd" if values.dtype == pl.Date else "yyyy-mm-dd hh:mm:ss"
        style = {"num_format": dated if values.dtype.is_temporal() else column.sheet_format or 0}
        sheet.write(0, position, column.sheet_header, bold)
        sheet.write_column(1, position, values.to_list(), workbook.add_format(style))
        if sums and rows.height:
            total = sums.get(values.name, None if position else "Total")
            sheet.write(rows.height + 1, position, total, workbook.add_format(style | {"bold": 1}))
    sheet.freeze_panes(1, 0)
    sheet.autofit()


def write_workbook(
    path: str | os.PathLike[str],
    answer: str,
    tables: Sequence[Table],
    notes: Sequence[str],
    scope: Scope,
) -> None:
    """Write the tables with their headers in the first row, and then the sheet "About"."""
    about = [("Answer", answer), ("Currency", scope.currency)]
    if scope.start and scope.end:
        about.append(("Period", f"{zoned(scope.start)} to {zoned(scope.end)}"))
    with whole_workbook(path) as workbook:
        for table in tables:
            _add_table(workbook, table, scope.currency)
        sheet = new_sheet(workbook, "About")
        sheet.set_column(0, 0, None, workbook.add_format({"bold": True, "valign": "top"}))
        sheet.set_column(1, 1, _TEXT_WIDTH, workbook.add_format({"text_wrap": True}))
        for position, row in enumerate([*about, *(("Note", note) for note in notes)]):
            sheet.write_row(position, 0, row)
