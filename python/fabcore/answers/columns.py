"""How a column is headed and shown. Its name carries its unit, so that one rule serves all."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from fabcore.wording import (
    chance,
    duration,
    heading,
    listed,
    moment,
    money,
    number,
    percent,
    shown_zone,
)

# These hold fabcore's own codes. All other text is the user's, and is shown as it is.
_CODED = ("stage", "state", "outcome", "line", "source")


class Column(NamedTuple):
    """`header` goes with cells that show their unit, and `sheet_header` with bare numbers."""

    header: str
    sheet_header: str
    cell: Callable[[Any], str]
    sheet_format: str | None = None
    is_figure: bool = True


def _lasting(minutes: float | None) -> str:
    return "never ends" if minutes == math.inf else duration(minutes)


def _words(name: str) -> str:
    words = re.sub(r"cu_(seconds|hours?)", r"cu-\1", name)
    return re.sub(r"(?i)\b(cus?|sku|gb|id)\b", lambda word: word[0].upper(), heading(words))


def _figure(name: str, is_whole: bool, currency: str, money_decimals: int) -> Column:
    parts = name.split("_")

    def with_unit(word: str, unit: str, cell: Callable[[Any], str], style: str) -> Column:
        header = _words("_".join(part for part in parts if part != word) or word)
        return Column(header, f"{header} ({unit})", cell, style)

    def bare(cell: Callable[[Any], str], style: str) -> Column:
        return Column(_words(name), _words(name), cell, style)

    if "pct" in parts:
        return with_unit("pct", "%", lambda value: percent(value, 1), "#,##0.0")
    if "probability" in parts:
        return bare(chance, "0%")
    if "factor" in parts:
        return bare(lambda value: "" if value is None else f"{value:,.2f}x", "#,##0.00")
    if "price" in parts:
        return with_unit("", currency, lambda value: money(value, currency), "#,##0.00##")
    if {"cost", "saving"} & set(parts):
        cell = lambda value: money(value, currency, money_decimals)  # noqa: E731
        return with_unit("", currency, cell, "#,##0.00")
    if "minutes" in parts:
        return with_unit("minutes", "minutes", _lasting, "#,##0.0")
    if "seconds" in parts and "cu" not in parts:
        return with_unit("seconds", "seconds", lambda s: _lasting(s and s / 60), "#,##0.0")
    if is_whole or "seconds" in parts:
        return bare(number, "#,##0")
    return bare(lambda value: number(value, 1), "#,##0.0")


def column_of(name: str, dtype: pl.DataType, currency: str, money_decimals: int = 2) -> Column:
    """Return how to show a column.

    >>> wait = column_of("wait_minutes", pl.Float64(), "EUR")
    >>> wait.header, wait.sheet_header, wait.cell(90)
    ('Wait', 'Wait (minutes)', '1 h 30 min')
    """
    if dtype.is_numeric():
        return _figure(name, dtype.is_integer(), currency, money_decimals)
    header = _words(name)
    shown: Callable[[Any], str] = heading if name in _CODED else str
    if dtype == pl.Datetime:
        headers = f"{header} ({shown_zone()})", f"{header} (UTC)"
        return Column(*headers, lambda time: moment(time) if time else "", is_figure=False)
    if dtype == pl.Boolean:
        shown = {True: "yes", False: "no"}.__getitem__
    elif dtype == pl.List:
        shown = lambda values: listed([str(each) for each in values])  # noqa: E731
    return Column(header, header, lambda value: "" if value is None else shown(value), None, False)
