"""Fabric's rows of Cost Management's exports (FOCUS, EA, MCA or the Query API), each once."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

import polars as pl

from fabcore._files import ChunkReader, Locale, UnsettledError
from fabcore._util import packaged_rows
from fabcore.prices import region_key
from fabcore.telemetry.parsed import Context, Format, ParsedRows, Trust
from fabcore.wording import Caveat, Weight

_HEADERS = packaged_rows(__package__, "headers.csv")
_FIELDS = {field: headers.split() for field, _, headers in _HEADERS}
_TEXTS = [field for field, kind, _ in _HEADERS if kind == "text"]
_NUMBERS = [field for field, kind, _ in _HEADERS if kind == "number"]
_CHARGE = [pl.col(name).str.to_lowercase() for name in ("capacity", "region", "line", "meter")]
_REPEATED = "Left out {rows:# row} of the bill that another export, or a later run, holds."
_ACTUAL = "Actual cost shows reserved use as free. To price it, export FOCUS or amortized cost."
_RESERVATION_METER = "^fabric capacity( cu)?$"
SCHEMA = {
    "capacity": pl.String(),
    "date": pl.Date(),
    **dict.fromkeys(("region", "line", "meter"), pl.String()),
    **dict.fromkeys(("quantity", "cost"), pl.Float64()),
    "currency": pl.String(),
    # A reservation's order, on each row that it pays for, and its length.
    "_order": pl.String(),
    "_term_months": pl.Int64(),
    "_is_upfront": pl.Boolean(),
    "_cu_hour_price": pl.Float64(),
    **dict.fromkeys(("_run", "_period", "_written"), pl.String()),
}


def _has(column: str, pattern: str) -> pl.Expr:
    return pl.col(column).str.contains(f"(?i){pattern}").fill_null(False)


def _texts(reader: ChunkReader, *columns: str) -> pl.DataFrame:
    return pl.DataFrame([reader.text(name).replace("NULL", None) for name in columns])


def _is_fabric(reader: ChunkReader) -> pl.Series:
    named = r"^microsoft[. ]fabric$"
    is_fabric = _has("service", named) | _has("category", named)
    is_fabric |= _has("meter", f"usage cu$|{_RESERVATION_METER}")
    if "service" not in reader and "category" not in reader:
        # Azure Storage's meters end in the same words, after a redundancy such as LRS.
        is_fabric |= _has("meter", ". data stored$") & ~_has("meter", r"[LZG]RS\b")
    return _texts(reader, "service", "category", "meter").select(is_fabric).to_series()


def _dates(reader: ChunkReader) -> pl.Series:
    reader.refuse(reader.text("date").is_null(), "date", "it needs a value")
    # Azure puts the month first in every locale, which says nothing about the other files.
    own = replace(reader, locale=Locale.from_options(reader.locale.options))
    with suppress(UnsettledError):
        return own.time("date", always_utc=True).dt.date()
    own.locale.date_order = "mdy"
    return own.time("date", always_utc=True).dt.date()


def _run(path: Path) -> dict[str, pl.Expr]:
    """Return which run of an export a file belongs to, that run's period, and when it ran."""
    period = next((p for p in list(path.parents)[:3] if re.fullmatch(r"\d{8}-\d{8}", p.name)), "")
    is_part = period not in ("", path.parent) or re.fullmatch(r"part_[\d_]+\..+", path.name)
    written = ""
    with suppress(OSError):
        if not is_part:
            written = datetime.fromtimestamp(path.stat().st_mtime, timezone.utc).isoformat()
        manifest = path.with_name("manifest.json").read_text(errors="replace")
        written = "".join(re.findall(r'"submittedTime"\s*:\s*"([^"]+)', manifest))
    run = f"{path.parent} {path.suffix} {written}" if is_part else f"{path} {written}"
    return {"_run": pl.lit(run), "_period": pl.lit(str(period)), "_written": pl.lit(written)}


def _line() -> pl.Expr:
    is_unused = _has("status", "^unused") | _has("charge", "^unused")
    is_of_order = _has("meter", _RESERVATION_METER) & pl.col("capacity").is_null()
    is_in_gb = _has("unit", "[GT]i?B") & ~_has("meter", r"\bCU\b")
    lines = {
        "purchase": _has("charge", "^purchase$") & pl.col("is_reserved"),
        "unused_reservation": is_unused | is_of_order,
        "storage": _has("meter", "data stored") | is_in_gb,
        "overage": _has("meter", "capacity overage"),
        "on_demand": _has("meter", "autoscale for|on-demand usage"),
        "pause": _has("details", "pause.{1,3}delete surcharge"),
        "capacity": pl.lit(True),
    }
    return pl.coalesce(pl.when(is_line).then(pl.lit(line)) for line, is_line in lines.items())


def _read(reader: ChunkReader, context: Context) -> pl.DataFrame:
    reader, col = reader.filter(_is_fabric(reader)), pl.col
    rows = _texts(reader, *_TEXTS).hstack([*map(reader.number, _NUMBERS), _dates(reader)])
    for name in _NUMBERS:
        reader.refuse(rows[name].abs() > 1e15, name, "use the figure as Azure exported it")
    reader.refuse(~rows["currency"].str.contains("^[A-Za-z]{3}$"), "currency", "use one like EUR")
    # EA and MCA count in blocks, such as "10 Hours". FOCUS only prices in them.
    block = pl.coalesce("block", col("unit").str.extract(r"^(\d+) ").cast(pl.Float64), 1)
    is_focus = reader.header("quantity").lower() == "consumedquantity"
    consumed = col("quantity") * (1 if is_focus else block)
    term = col("term").str.extract(r"(\d{1,3})").cast(pl.Int64)
    resource = pl.coalesce("resource", col("resource_id").str.extract("([^/]+)$"))
    rows = rows.with_columns(
        capacity=pl.when(~_has("resource_id", "/reservationOrders/")).then(resource),
        region=col("region").replace({own: region_key(own) for own in {*rows["region"]} if own}),
        quantity=pl.coalesce(consumed, col("priced_quantity") * block),
        currency=col("currency").str.to_uppercase(),
        is_reserved=_has("pricing", "^reserv") | _has("meter", _RESERVATION_METER),
        _term_months=pl.when(term > 5).then(term).otherwise(12 * term),
        _is_upfront=_has("frequency", "^one.?time"),
        _cu_hour_price=col("unit_price") / block * col("exchange_rate").fill_null(1),
    ).with_columns(line=_line())
    is_reservation = col("line").is_in(["purchase", "unused_reservation"])
    order = col("benefit_id").str.extract("(?i)reservationOrders/([^/]+)")
    order = pl.coalesce(order, "order_id", "benefit_id", pl.lit("")).str.to_lowercase()
    # An actual-cost export shows reserved use as free, so its amortized cost is unknown.
    is_unpriced = col("is_reserved") & (col("cost") == 0) & (col("quantity") > 0)
    return rows.with_columns(
        capacity=pl.when(~is_reservation).then("capacity"),
        cost=pl.when(~is_unpriced).then("cost"),
        _order=pl.when(col("is_reserved") | is_reservation).then(order),
        **_run(Path(reader.chunk.name)),
    ).select(*SCHEMA)


_REQUIRED = ("date", "meter", "quantity")
FORMATS = (Format("Azure bill", "bill", Trust.EXPORT, _FIELDS, _REQUIRED, _read),)


def merged(parts: list[ParsedRows]) -> tuple[pl.DataFrame | None, list[Caveat]]:
    """Return the bill's rows, with the purchases of reservations among them, and its notes.

    Each charge comes from the best run that has it: amortized, furthest, and then latest.
    """
    col = pl.col
    if not (filled := [part for part in parts if part.frame.height]):
        return None, [Caveat("bill_without_fabric", "The bill has no Fabric rows.")] * bool(parts)
    given = pl.concat(p.frame[[*SCHEMA]].with_columns(col("_run") + f" {p.table}") for p in filled)
    # The unused part of a reservation belongs to no resource, and so may have no region.
    of_order = pl.when(col("_order").is_not_null()).then(col("region").max().over("_order"))
    given = given.with_columns(pl.coalesce("region", of_order))
    is_unpriced = col("cost").is_null() & col("capacity").is_not_null()
    runs = given.group_by("_run").agg(
        ~is_unpriced.any() & col("cost").is_not_null().any(),
        pl.max("date", "_written"),
        pl.sum("quantity"),
    )
    ranks = runs.sort(*runs.columns[1:], "_run").with_row_index("rank")
    rows = given.with_columns(rank=col("_run").replace_strict(ranks["_run"], ranks["rank"]))
    # In Azure's own folders a run replaces the period's earlier ones whole.
    is_replaced = (col("_period") != "") & (col("rank") < col("rank").max().over("_period"))
    rows = rows.filter(~is_replaced | (col("line") == "purchase"))
    rows = rows.filter(col("rank") == col("rank").max().over("date", *_CHARGE)).drop("rank")
    caveats = []
    if repeated := given.height - rows.height:
        caveats.append(Caveat("bill_repeated", _REPEATED, Weight.ASIDE, rows=repeated))
    if rows.filter(is_unpriced)["_order"].count():
        caveats.append(Caveat("bill_not_amortized", _ACTUAL, Weight.WARNING))
    return rows.sort("date", "capacity", "line", "meter", maintain_order=True), caveats
