"""Cost Management's exports of a made-up tenant, in each layout."""

import json
from datetime import date, timedelta

import polars as pl

PRICE, RESERVED_PRICE = 0.22, 0.132
POOL, POWER_BI = "Compute Pool Capacity Usage CU", "Power BI Capacity Usage CU"
_ORDER = "/providers/Microsoft.Capacity/reservationOrders/0rder/reservations/"
_REGIONS = {"westeurope": ("WestEurope", "EU West"), "northeurope": ("NorthEurope", "EU North")}


def charge(day, meter, quantity, capacity="prod", price=PRICE, **more):
    """A row in no layout. `kind` is Usage, Reserved, Unused or Purchase."""
    row = {"day": date(2026, 3, 1) + timedelta(days=day), "meter": meter, "quantity": quantity}
    row |= {"capacity": capacity, "cost": quantity * price, "kind": "Usage", "details": None}
    return row | {"region": "westeurope", "service": "Microsoft Fabric", "term": None} | more


def running(days, cu, used_cu, capacity="prod", **more):
    if more.get("kind") == "Reserved":
        more |= {"price": RESERVED_PRICE, "term": 12}
    return [
        charge(day, meter, 24.0 * own, capacity, **more)
        for day in days
        for meter, own in ((POOL, cu - used_cu), (POWER_BI, used_cu))
    ]


def unused(days, cu):
    return [
        charge(day, "Fabric Capacity CU", 24.0 * cu, None, RESERVED_PRICE, kind="Unused", term=12)
        for day in days
    ]


def purchase(day, cu):
    price = RESERVED_PRICE * 8760
    return [charge(day, "Fabric Capacity CU", float(cu), None, price, kind="Purchase", term=12)]


def _resource_id(row):
    if row["capacity"] is None:
        return _ORDER
    return (
        f"/subscriptions/s/resourceGroups/g/providers/Microsoft.Fabric/capacities/{row['capacity']}"
    )


def _focus(row, meter_header):
    kind = row["kind"]
    return {
        "ChargePeriodStart": f"{row['day']}T00:00Z",
        "ServiceName": row["service"].replace("Microsoft ", "Microsoft."),
        meter_header: row["meter"],
        "ConsumedQuantity": None if row["capacity"] is None else row["quantity"],
        "PricingQuantity": row["quantity"],
        "BilledCost": row["cost"] * (kind in ("Usage", "Purchase")),
        "EffectiveCost": row["cost"] * (kind != "Purchase"),
        "ContractedUnitPrice": row.get("unit_price", PRICE),
        "BillingCurrency": "EUR",
        "ChargeCategory": "Purchase" if kind == "Purchase" else "Usage",
        "ChargeFrequency": "One-Time" if kind == "Purchase" else "Usage-Based",
        "CommitmentDiscountId": None if kind == "Usage" else _ORDER,
        "CommitmentDiscountType": None if kind == "Usage" else "Reservation",
        "CommitmentDiscountStatus": {"Reserved": "Used", "Unused": "Unused"}.get(kind),
        "ResourceId": _resource_id(row),
        "ResourceName": row["capacity"] or "Fabric_RI",
        "RegionId": row["region"],
        "x_SkuTerm": row["term"],
        "x_SkuDetails": row["details"] and json.dumps(row["details"]),
    }


def _details(row, is_actual):
    """A row of an EA export, which counts in blocks of ten hours."""
    kind = row["kind"]
    return {
        "Date": f"{row['day']:%m/%d/%Y}",
        "MeterCategory": row["service"],
        "MeterName": row["meter"],
        "Quantity": row["quantity"] / (1 if kind == "Purchase" else 10),
        "UnitOfMeasure": "10 GB/Month" if "Stored" in row["meter"] else "10 Hours",
        "Cost": 0.0 if is_actual and kind == "Reserved" else row["cost"],
        "UnitPrice": 10 * row.get("unit_price", PRICE),
        "BillingCurrency": "EUR",
        "ChargeType": {"Unused": "UnusedReservation", "Purchase": kind}.get(kind, "Usage"),
        "Frequency": "OneTime" if kind == "Purchase" else "UsageBased",
        "PricingModel": "OnDemand" if kind == "Usage" else "Reservation",
        "benefitId": None if kind == "Usage" else _ORDER,
        "ResourceId": _resource_id(row),
        "ResourceName": row["capacity"],
        "ResourceLocation": _REGIONS[row["region"]][0],
        "Term": row["term"],
        "AdditionalInfo": row["details"] and json.dumps(row["details"]),
    } | ({"UnitOfMeasure": "1 Hour"} if kind == "Purchase" else {})


def export(rows, layout="focus-1.0"):
    """Layouts are focus-1.0, focus-1.2, ea, ea-actual and mca."""
    if layout.startswith("focus"):
        header = "SkuMeter" if layout == "focus-1.2" else "x_SkuMeterName"
        return pl.DataFrame([_focus(row, header) for row in rows], infer_schema_length=None)
    is_actual = layout == "ea-actual"
    kept = [row for row in rows if row["kind"] != ("Unused" if is_actual else "Purchase")]
    table = pl.DataFrame([_details(row, is_actual) for row in kept], infer_schema_length=None)
    if layout != "mca":
        return table
    table = table.with_columns(pl.col("ResourceLocation").replace(dict(_REGIONS.values())))
    table = table.drop("ResourceName").rename({"Cost": "CostInBillingCurrency"})
    return table.rename(lambda name: name[0].lower() + name[1:])
