"""Fabric's rows of a Cost Management export: FOCUS, EA, MCA, or a table from the Query API."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

import polars as pl

from fabcore._files import ChunkReader, Locale, UnsettledError
from fabcore.prices import HOURS_PER_MONTH
from fabcore.scenario import region_key
from fabcore.telemetry.parsed import Context, Format, Trust

# FOCUS's headers stand first, and then those of EA, MCA and the Query API.
_TEXTS = {
    "service": ("ServiceName",),
    "category": ("x_SkuMeterCategory", "MeterCategory"),
    "meter": ("x_SkuMeterName", "SkuMeter", "MeterName", "Meter", "ChargeDescription"),
    "unit": ("ConsumedUnit", "UnitOfMeasure"),
    "currency": ("BillingCurrency", "BillingCurrencyCode", "Currency"),
    "resource": ("ResourceName",),
    "resource_id": ("ResourceId", "InstanceId"),
    "region": ("RegionId", "RegionName", "ResourceLocation", "MeterRegion"),
    "charge": ("ChargeCategory", "ChargeType"),
    "frequency": ("ChargeFrequency", "Frequency"),
    "pricing": ("CommitmentDiscountType", "PricingModel"),
    "status": ("CommitmentDiscountStatus",),
    "benefit_id": ("CommitmentDiscountId", "BenefitId", "ReservationId"),
    "order_id": ("x_SkuOrderId", "ProductOrderId"),
    "term": ("x_SkuTerm", "Term"),
    "details": ("x_SkuDetails", "AdditionalInfo"),
}
_NUMBERS = {
    "quantity": ("ConsumedQuantity", "Quantity", "UsageQuantity"),
    "priced_quantity": ("PricingQuantity", "CommitmentDiscountQuantity"),
    "block": ("x_PricingBlockSize",),
    "cost": ("EffectiveCost", "CostInBillingCurrency", "Cost", "PreTaxCost"),
    "cash": ("BilledCost",),
    "unit_price": ("ContractedUnitPrice", "UnitPrice"),
    "exchange_rate": ("x_BillingExchangeRate", "ExchangeRatePricingToBilling"),
}
SCHEMA = {
    "capacity": pl.String(),
    "date": pl.Date(),
    **dict.fromkeys(("region", "line", "meter"), pl.String()),
    **dict.fromkeys(("quantity", "cost"), pl.Float64()),
    "currency": pl.String(),
    # A reservation's order, on each row that it pays for, and its length.
    "_order": pl.String(),
    "_term_months": pl.Int64(),
    # Per CU-hour: what a purchase works out at, and on other rows the pay-as-you-go price.
    "_price": pl.Float64(),
    "_is_upfront": pl.Boolean(),
    **dict.fromkeys(("_run", "_period", "_written"), pl.String()),
}


def _has(column: str, pattern: str) -> pl.Expr:
    return pl.col(column).str.contains(f"(?i){pattern}").fill_null(False)


def _texts(reader: ChunkReader, *columns: str) -> pl.DataFrame:
    return pl.DataFrame([reader.text(name).replace("NULL", None) for name in columns])


def _is_fabric(reader: ChunkReader) -> pl.Series:
    named = r"^microsoft[. ]fabric$"
    is_fabric = _has("service", named) | _has("category", named)
    is_fabric |= _has("meter", r"usage cu$|^fabric capacity( cu)?$")
    if "service" not in reader and "category" not in reader:
        # Azure Storage's meters end in the same words, after a redundancy such as LRS.
        is_fabric |= _has("meter", ". data stored$") & ~_has("meter", r"[LZG]RS\b")
    return _texts(reader, "service", "category", "meter").select(is_fabric).to_series()


def _dates(reader: ChunkReader) -> pl.Series:
    reader.refuse(reader.text("date").is_null(), "date", "it needs a value")
    compact = reader.text("date").str.to_date("%Y%m%d", strict=False).filter
    if len(days := compact(reader.text("date").str.contains(r"^20\d{6}$")).drop_nulls()) == len(
        reader
    ):
        return days
    # Azure puts the month first in every locale, which says nothing about the other files.
    own = replace(reader, locale=Locale.from_options(reader.locale.options))
    with suppress(UnsettledError):
        return own.time("date", always_utc=True).dt.date()
    own.locale.date_order = "mdy"
    return own.time("date", always_utc=True).dt.date()


def _run(path: Path) -> dict[str, str | None]:
    """Return which run of an export a file belongs to, that run's period, and when it ran."""
    period = next((p for p in list(path.parents)[:3] if re.fullmatch(r"\d{8}-\d{8}", p.name)), None)
    is_part = period not in (None, path.parent) or re.fullmatch(r"part_[\d_]+\..+", path.name)
    written = ""
    with suppress(OSError):
        if not is_part:
            written = datetime.fromtimestamp(path.stat().st_mtime, timezone.utc).isoformat()
        manifest = path.with_name("manifest.json").read_text(errors="replace")
        written = "".join(re.findall(r'"submittedTime"\s*:\s*"([^"]+)', manifest))
    run = f"{path.parent} {path.suffix}" if is_part else path
    return {"_run": f"{run} {written}", "_period": period and str(period), "_written": written}


def _line() -> pl.Expr:
    is_reservation = _has("meter", "^fabric capacity( cu)?$") & pl.col("capacity").is_null()
    is_storage = _has("meter", "data stored") | (
        _has("unit", "[GT]i?B") & ~_has("meter", r"\bCU\b")
    )
    lines = {
        "purchase": _has("charge", "^purchase$") & pl.col("is_reserved"),
        "unused_reservation": _has("status", "^unused")
        | _has("charge", "^unused")
        | is_reservation,
        "storage": is_storage,
        "overage": _has("meter", "capacity overage"),
        "on_demand": _has("meter", "autoscale for|on-demand usage"),
        "pause": _has("details", "pause.{1,3}delete surcharge"),
        "capacity": pl.lit(True),
    }
    return pl.coalesce(pl.when(is_line).then(pl.lit(line)) for line, is_line in lines.items())


def _read(reader: ChunkReader, context: Context) -> pl.DataFrame:
    reader, col = reader.filter(_is_fabric(reader)), pl.col
    if not len(reader):
        return pl.DataFrame(schema=SCHEMA)
    rows = _texts(reader, *_TEXTS).hstack([*map(reader.number, _NUMBERS), _dates(reader)])
    for name in _NUMBERS:
        reader.refuse(rows[name].abs() > 1e15, name, "use the figure as Azure exported it")
    regions = {name: region_key(name) for name in rows["region"].drop_nulls().unique()}
    # EA and MCA count in blocks, such as "10 Hours". FOCUS only prices in them.
    block = pl.coalesce("block", col("unit").str.extract(r"^(\d+) ").cast(pl.Float64), 1)
    consumed = col("quantity") * (1 if "cash" in reader else block)
    term = col("term").str.extract(r"(\d{1,3})").cast(pl.Int64)
    resource = pl.coalesce("resource", col("resource_id").str.extract("([^/]+)$"))
    order = col("benefit_id").str.extract("(?i)reservationOrders/([^/]+)")
    rows = rows.with_columns(
        capacity=pl.when(~_has("resource_id", "/reservationOrders/")).then(resource),
        region=col("region").replace(regions),
        quantity=pl.coalesce(consumed, col("priced_quantity") * block),
        currency=col("currency").str.to_uppercase(),
        is_reserved=_has("pricing", "^reserv") | _has("meter", "^fabric capacity( cu)?$"),
        _term_months=pl.when(term > 5).then(term).otherwise(12 * term),
        _is_upfront=_has("frequency", "^one.?time"),
    ).with_columns(line=_line())
    is_purchase, is_unused = col("line") == "purchase", col("line") == "unused_reservation"
    paid_months = pl.when("_is_upfront").then("_term_months").otherwise(1)
    bought_cu_hours = col("quantity") / block * paid_months * HOURS_PER_MONTH
    # An actual-cost export shows reserved use as free, and its price as a purchase.
    is_unpriced = col("is_reserved") & (col("cost") == 0) & (col("quantity") > 0)
    return rows.with_columns(
        *(
            pl.lit(value, pl.String).alias(name)
            for name, value in _run(Path(reader.chunk.name)).items()
        ),
        capacity=pl.when(~is_purchase & ~is_unused).then("capacity"),
        cost=pl.when(~is_unpriced).then("cost"),
        _order=pl.when(col("is_reserved") | is_unused).then(
            pl.coalesce(order, "order_id", "benefit_id", pl.lit("")).str.to_lowercase()
        ),
        _price=pl.when(is_purchase)
        .then(pl.coalesce("cash", "cost") / bought_cu_hours)
        .otherwise(col("unit_price") / block * col("exchange_rate").fill_null(1)),
    ).select(*SCHEMA)


_FIELDS = {"date": ("ChargePeriodStart", "Date", "UsageDate"), **_TEXTS, **_NUMBERS}
FORMATS = (
    Format("Azure bill", "bill", Trust.EXPORT, _FIELDS, ("date", "meter", "quantity"), _read),
)
