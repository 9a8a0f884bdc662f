"""Dates and times as people write them."""

import re
from datetime import timedelta

import polars as pl

from fabcore._files.column import FAR_MS, Column, Locale, UnsettledError
from fabcore._files.options import DATE_ORDERS, Zone
from fabcore._native import columns as native
from fabcore.wording import option

_NAIVE = pl.Datetime("us")
_ADVICE = "use a date and time such as 2026-03-17T09:00:00Z"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_SPELLED = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,年\s]+"
    r"(?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,月\s]+(?P<c>\d{1,4})[.日]?"
    r"(?:(?:t|,?\s+)(?P<hour>\d{1,2})[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?\s?m\.?)?)?"
    r"\s*(?P<zone>z|utc|gmt)?\s*(?:(?P<sign>[-+])(?P<zone_hour>\d\d?):?(?P<zone_minute>[0-5]\d)?)?$"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(?P<zone>Z|\+00:00)?", re.ASCII)
_LOCALE = re.compile(r"\d\d?(?P<mark>[-/.])\d\d?[-/.]\d{4} \d\d?:\d\d:\d\d(?P<half> [AP]M)?")
_DOTTED = r"^\d\d?\. ?\d\d?\."
_COMPACT = r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)"
# Spreadsheets count days from here, and programs count from 1970 in one of four units.
_SERIAL_EPOCH_DAYS = 25_569
_SERIAL_RANGE = (36_526, 73_051)
_EPOCH_SECONDS_RANGE = (946_684_800, 4_102_444_800)
# Fabric came out in 2023, so a smaller number at one end of 26-03-17 is the day.
_FIRST_SHORT_YEAR = 23


def _from_iso(text: pl.Series) -> tuple[pl.Series, bool] | None:
    """The fast case: every cell is ISO 8601 in the zone of the first. Says if they are in UTC."""
    if not (match := _ISO.fullmatch(text[0] or text.drop_nulls()[0])):
        return None
    micros = native.iso_times(text, match["zone"] or "")
    if micros is None:
        return None
    times = pl.Series(micros)
    times = times.set(text.is_null(), None) if text.has_nulls() else times
    return times.cast(_NAIVE), bool(match["zone"])


def _from_locale(text: pl.Series, locale: Locale) -> tuple[pl.Series, bool] | None:
    """The next most common case: every cell is like 3/17/2026 9:00:00 AM, in one clear order."""
    if not (match := _LOCALE.fullmatch(text[0] or "")):
        return None
    clock = "%I:%M:%S %p" if match["half"] else "%H:%M:%S"
    fitting = {}
    for order in [locale.date_order] if locale.date_order else DATE_ORDERS:
        date = match["mark"].join(f"%{letter}" for letter in order).replace("y", "Y")
        times = text.str.to_datetime(f"{date} {clock}", time_unit="us", strict=False)
        if times.null_count() == text.null_count():
            fitting[order] = times
    if len(fitting) != 1:
        return None
    order, times = fitting.popitem()
    if locale.date_order is None:
        locale.date_order, locale.telling_dates = order, times
    return times, False


def _from_numbers(values: pl.Series) -> pl.DataFrame:
    """Read a spreadsheet's days, or a Unix time in seconds to nanoseconds, by their size."""
    value = pl.col("value")
    days = value.cast(pl.Float64) - _SERIAL_EPOCH_DAYS
    is_serial = value.is_between(*_SERIAL_RANGE)
    micros = pl.when(is_serial).then((days * 86_400_000 + 0.5).floor() * 1000)
    low, high = _EPOCH_SECONDS_RANGE
    for per_second in (1, 1e3, 1e6, 1e9):
        in_range = value.cast(pl.Float64).is_between(low * per_second, high * per_second)
        micros = micros.when(in_range).then((value * (1e6 / per_second) + 0.5).floor())  # type: ignore[assignment]
    return values.to_frame("value").select(
        time=micros.cast(pl.Int64).cast(_NAIVE), is_utc=~is_serial
    )


def _split(text: pl.Series) -> pl.DataFrame:
    """Take each cell apart. `in_doubt` marks a date whose first two numbers could swap."""
    tidy = text.str.to_lowercase().str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}")
    parts = tidy.str.extract_groups(_SPELLED).struct.unnest()

    def month(name: str) -> pl.Expr:
        numbers = {month: number for number, month in enumerate(_MONTHS, 1)}
        short = pl.col(name).str.slice(0, 3)
        return short.replace_strict(numbers, default=None, return_dtype=pl.Int64)

    numeric = ("a", "b", "c", "hour", "minute", "second", "zone_hour", "zone_minute")
    return parts.with_columns(
        pl.col(numeric).cast(pl.Int64, strict=False),
        year_first=pl.col("a").str.contains(r"^\d{4}$"),
        short_year=pl.col("c").str.len_bytes() == 2,
        short_ends=(pl.col("a").str.len_bytes() == 2) & (pl.col("c").str.len_bytes() <= 2),
        month_a=month("a"),
        month_b=month("b"),
    ).with_columns(
        in_doubt=(~pl.col("year_first") & (pl.col("a") + pl.col("b")).is_not_null()).fill_null(
            False
        )
    )


def _proven_orders(parts: pl.DataFrame) -> dict[str, int]:
    """For each order of day and month that some cell needs, the first such cell."""
    proven = {}
    for order, day, month in (("dmy", "a", "b"), ("mdy", "b", "a")):
        needs = parts["in_doubt"] & parts[day].is_between(13, 31) & (parts[month] <= 12)
        if len(cells := needs.arg_true()):
            proven[order] = cells[0]
    return proven


def _order_of_short_years(parts: pl.DataFrame, column: Column) -> str | None:
    """The order, if every date is like 26-03-17, which may have its year at either end."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    dates = parts.with_row_index().filter(~pl.col("year_first"))
    if column.values.cast(pl.String).str.contains(_DOTTED).any():
        return None
    may_lead = a.is_between(_FIRST_SHORT_YEAR, 31) & c.is_between(1, 31) & pl.col("short_ends")
    may_lead &= pl.coalesce("month_b", b) <= 12
    if dates.is_empty() or not dates.select(may_lead.fill_null(False).all()).item():
        return None

    if (dates["c"] < _FIRST_SHORT_YEAR).any():
        return "ymd"
    # 25-Mar-26 is Excel's own form, and 26-03-26 is one date either way.
    doubts = dates.filter("in_doubt", a != c)["index"]
    if len(doubts):
        raise UnsettledError(
            f"{column.describe(doubts[0])}, where the year could be first or last; give"
            f" {option('date_order', 'dmy')} or {option('date_order', 'ymd')}"
        )
    return None


def _swappable(parts: pl.DataFrame) -> pl.Series:
    """The cells that are two different dates in the two orders."""
    a, b = parts["a"], parts["b"]
    return parts["in_doubt"] & (a != b) & a.is_between(1, 12) & b.is_between(1, 12)


def _assemble(parts: pl.DataFrame, order: str) -> pl.DataFrame:
    """Return `time` and `is_utc`. A time with an offset is moved to UTC; a bad one is null."""
    a, b, c, hour = (pl.col(name) for name in ("a", "b", "c", "hour"))
    year_first = pl.col("year_first")
    leads = pl.col("short_ends") & a.is_not_null() & (order == "ymd")
    month_first = pl.col("month_a").is_not_null() | (pl.col("in_doubt") & (order == "mdy"))
    year = pl.when(year_first).then(a).when("short_year").then(c + 2000).when(c > 999).then(c)
    # A file with short years first has not shown which date 03/04/2026 is.
    year = pl.when(leads).then(a + 2000).when(~pl.col("in_doubt") | (order != "ymd")).then(year)
    month = (
        pl.when(month_first).then(pl.coalesce("month_a", a)).otherwise(pl.coalesce("month_b", b))
    )
    day = pl.when(year_first | leads).then(c).when(month_first).then(b).otherwise(a)
    date = pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)
    clock_hour = (
        pl.when(pl.col("half").is_null())
        .then(hour.fill_null(0))
        .when(hour <= 12)
        .then(hour % 12 + (pl.col("half") == "p") * 12)
    )
    minute, second = pl.col("minute").fill_null(0), pl.col("second").fill_null(0)
    ahead = pl.col("zone_hour").fill_null(0) * 60 + pl.col("zone_minute").fill_null(0)
    offset_minutes = pl.when(pl.col("sign") == "-").then(-ahead).otherwise(ahead)
    fraction = pl.col("fraction").fill_null("").str.pad_end(6, "0").str.slice(0, 6)
    seconds = (clock_hour * 60 + minute - offset_minutes) * 60 + second
    micros = date.cast(pl.Int64) * 86_400_000_000 + seconds * 1_000_000
    is_valid = (clock_hour < 24) & (minute < 60) & (second < 60) & (ahead <= 14 * 60)
    return parts.select(
        time=pl.when(is_valid).then(micros + fraction.cast(pl.Int64, strict=False)).cast(_NAIVE),
        is_utc=pl.col("zone").is_not_null() | pl.col("sign").is_not_null(),
    )


def _to_utc(naive: pl.Series, zone: Zone | None) -> pl.Series:
    """A time that the zone's clocks skip or show twice becomes null."""
    if isinstance(zone, str):
        local = naive.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
        return local.dt.convert_time_zone("UTC")
    micros = naive.cast(pl.Int64)
    shifted = micros - zone // timedelta(microseconds=1) if zone else micros
    return shifted.cast(pl.Datetime("us", "UTC"))


def _from_text(column: Column, locale: Locale) -> tuple[pl.Series, pl.Series]:
    text, locale.used_other_rows = column.stripped(), True
    parts = _split(text)
    locale.date_order = locale.date_order or _order_of_short_years(parts, column)
    if locale.date_order is None:
        # 26-03-26 says nothing of where the year is.
        is_mirrored = (parts["a"] == parts["c"]) & (parts["a"] >= _FIRST_SHORT_YEAR)
        proven = _proven_orders(parts.filter(~is_mirrored))
        # No locale writes the month first with dots.
        usual = "dmy" if text.str.contains(_DOTTED).any() else None
        locale.date_order = min(proven, key=proven.__getitem__, default=usual)
    if locale.date_order is None and len(doubts := _swappable(parts).arg_true()):
        raise UnsettledError(
            f"{column.describe(doubts[0])}, where day and month could be swapped; settle it with"
            f" {option('date_order', 'dmy')} or {option('date_order', 'mdy')}"
        )
    spelled = _assemble(parts, locale.date_order or "dmy")
    locale.saw_no_seconds |= bool(parts["minute"].count() and not parts["second"].count())
    counted = _from_numbers(text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
    naive = spelled["time"].fill_null(counted["time"])
    if len(bad := (naive.is_null() & text.is_not_null()).arg_true()):
        is_other = _proven_orders(parts[bad[0] : bad[0] + 1]).keys() - {locale.date_order}
        mixed = (
            f"the file's dates are in the order {locale.date_order}; use one, or set"
            f" {option('date_order')}"
        )
        column.fail(bad[0], mixed if is_other else _ADVICE)
    return naive, counted["is_utc"].fill_null(spelled["is_utc"]) | naive.is_null()


def _naive(column: Column, locale: Locale) -> tuple[pl.Series, pl.Series | bool]:
    """The times without their zone, and which of them are in UTC."""
    values = column.values
    if values.null_count() == len(values):
        return pl.Series(dtype=_NAIVE).extend_constant(None, len(values)), True
    if isinstance(values.dtype, pl.Datetime):
        if values.dtype.time_unit == "ms":
            column.refuse(~values.to_physical().is_between(-FAR_MS, FAR_MS), _ADVICE)
        return values.dt.epoch("us").cast(_NAIVE), values.dtype.time_zone is not None
    if isinstance(values.dtype, pl.Duration):
        column.refuse(values.is_not_null(), _ADVICE)
    text = values.cast(pl.String)
    if iso := _from_iso(text):
        return iso
    locale.date_marks = re.sub(r"[\d\sAP]", "", text.drop_nulls()[0].upper())
    return _from_locale(text, locale) or _from_text(column, locale)


def parse(column: Column, locale: Locale, always_utc: bool = False) -> pl.Series:
    """UTC times, null where blank. One with no zone is in the caller's, unless `always_utc`."""
    naive, is_utc = _naive(column, locale)
    utc, zone = _to_utc(naive, None), locale.options.zone
    if is_utc if isinstance(is_utc, bool) else is_utc.all():
        return utc
    locale.saw_local_times = True
    if always_utc or zone is None:
        return utc
    local = _to_utc(naive, zone)
    moved = local if isinstance(is_utc, bool) else utc.zip_with(is_utc, local)
    column.refuse(
        moved.is_null() & naive.is_not_null(),
        f"clocks in {zone} skip or repeat that time; give {option('timezone')} as a fixed offset,"
        " such as +01:00",
    )
    return moved
