"""The Azure bill: its layouts, its runs, and what it tells of prices and reservations."""

import json
import os
from datetime import date

import polars as pl
import pytest

import fabcore
from fabcore.scenario import Reservation
from tests.support.workloads import operation, table
from tests.telemetry.bills import (
    POOL,
    PRICE,
    RESERVED_PRICE,
    charge,
    export,
    purchase,
    running,
    unused,
)

DAYS = range(10)
PAUSE = {"BillingType": "Capacity Pause/Delete Surcharge"}
TENANT = [
    *purchase(0, 72),
    *running(DAYS, 64, 40, kind="Reserved"),
    *unused(DAYS, 8),
    *running(DAYS, 4, 1, "dev", region="northeurope", price=0.19),
    charge(2, "Spark Capacity Usage CU", 5.0, "dev", 0.19, region="northeurope", details=PAUSE),
    charge(3, "Capacity Overage Capacity Usage CU", 10.0, price=3 * PRICE),
    charge(4, "autoscale for Spark Capacity Usage CU", 20.0),
    charge(4, "Eventhouse OD On-Demand Usage CU", 30.0),
    charge(5, "OneLake Storage Hot Data Stored", 100.0, price=0.02),
    charge(5, "A Meter Of Next Year", 0.0),
    charge(5, "Hot LRS Data Stored", 7.0, "fabricfiles", service="Storage"),
    charge(5, "Standard Node", 7.0, "cluster", service="Service Fabric"),
]
LINES = {
    "capacity": 240 * (64 * RESERVED_PRICE + 4 * 0.19),
    "unused_reservation": 240 * 8 * RESERVED_PRICE,
    "pause": 5 * 0.19,
    "overage": 30 * PRICE,
    "on_demand": 50 * PRICE,
    "storage": 2,
}
LAYOUTS = ["focus-1.0", "focus-1.2", "ea", "mca"]


def by_line(bill, column="cost"):
    return pytest.approx(dict(bill.group_by("line").agg(pl.sum(column)).rows()))


def work(*capacities, **more):
    ends = [(name, 3600 * hour) for name in capacities for hour in (0, 48)]
    return table(*(operation(start, 1, capacity=name, **more) for name, start in ends))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_each_layout_gives_one_bill(tmp_path, layout, suffix):
    getattr(export(TENANT, layout), f"write_{suffix}")(tmp_path / f"costs.{suffix}")
    telemetry = fabcore.read(tmp_path)
    bill, billed = telemetry.bill, telemetry.billed
    assert " ".join(bill.columns) == "capacity date region line meter quantity cost currency"
    assert by_line(bill) == LINES and bill.height == len(TENANT) - 3
    assert (bill["date"].min(), bill["date"].max()) == (date(2026, 3, 1), date(2026, 3, 10))
    assert billed.capacities[
        "capacity", "region", "sku", "cu_hour_price", "last_billed"
    ].rows() == [
        ("dev", "northeurope", "F4", 0.19, date(2026, 3, 10)),
        ("prod", "westeurope", "F64", PRICE, date(2026, 3, 10)),
    ]
    days = billed.days.filter(capacity="prod")
    assert days.select("cu_hours", "used_cu_hours").row(0) == pytest.approx((1536, 960))
    assert days["is_whole"].all()
    assert (billed.currency, billed.capacities["discount_pct"][1]) == ("EUR", 40)
    assert [(each.cu, each.region) for each in billed.reservations] == [(72, "westeurope")]
    assert billed.unused_reservations["cu_hours"].sum() == pytest.approx(240 * 8)


@pytest.mark.parametrize("layouts", [("ea", "ea-actual"), ("ea-actual", "mca", "focus-1.2")])
def test_exports_of_the_same_charges_count_once(layouts):
    telemetry = fabcore.read([export(TENANT, layout) for layout in layouts])
    assert by_line(telemetry.bill) == LINES
    year = {"start": date(2026, 3, 1), "end": date(2027, 2, 28)}
    assert telemetry.billed.reservations == (Reservation(72, "westeurope", **year),)


def test_actual_cost_alone_leaves_the_cost_of_reserved_use_unknown():
    telemetry = fabcore.read(export(TENANT, "ea-actual"))
    assert "bill_not_amortized" in [each.code for each in telemetry.caveats]
    costs = telemetry.billed.days.group_by("capacity").agg(pl.col("cost").null_count())
    assert dict(costs.rows()) == {"prod": 10, "dev": 0}
    assert [each.cu for each in telemetry.billed.reservations] == [72]
    assert telemetry.billed.capacities["cu_hour_price"].to_list() == [0.19, PRICE]


def _write_run(folder, rows, submitted, parts=2):
    folder.mkdir(parents=True)
    for number in range(parts):
        export(rows[number::parts]).write_csv(folder / f"part_{number}_0001.csv")
    (folder / "manifest.json").write_text(json.dumps({"runInfo": {"submittedTime": submitted}}))


def test_the_furthest_and_then_the_latest_run_replaces_the_others(tmp_path):
    march, april = (
        tmp_path / "daily" / name for name in ("20260301-20260331", "20260401-20260430")
    )
    early = [*running(range(4), 8, 2), charge(4, POOL, 50.0), *unused([4], 3)]
    twice = [charge(0, POOL, 5.0), charge(0, POOL, 5.0)]
    _write_run(march / "c", early, "2026-03-05T08:00:00Z")
    _write_run(march / "b", running(range(31), 8, 2, price=9), "2026-04-01T08:00:00Z")
    _write_run(march / "a", [*running(range(31), 8, 2), *twice], "2026-04-03T08:00:00Z")
    _write_run(april / "a", running(range(31, 33), 8, 2), "2026-04-03T08:00:00Z")
    other = tmp_path / "other subscription" / march.name / "a"
    _write_run(other, running(range(3), 2, 1, "dev"), "2026-03-04T08:00:00Z")
    assert by_line(fabcore.read(tmp_path).bill) == {"capacity": (33 * 192 + 10 + 144) * PRICE}


def test_loose_files_count_each_day_once(tmp_path):
    files = {"c": range(5), "b": range(3, 9), "a": range(3, 9), "later": range(20, 22)}
    for age, (name, days) in enumerate(files.items()):
        path = tmp_path / f"{name}.csv"
        export(running(days, 8, 2, price=9 if name == "b" else PRICE), "ea").write_csv(path)
        os.utime(path, (1e9 + age, 1e9 + age))
    assert by_line(fabcore.read(tmp_path).bill) == {"capacity": 11 * 192 * PRICE}


def test_a_table_from_the_query_api_has_quantities_only():
    meters = {
        POOL: 150.0,
        "Power BI Usage CU": 42.0,
        "Graph Data Stored": 1,
        "Hot LRS Data Stored": 9,
    }
    rows = [(own, 20260301 + day, name, "USD") for day in range(4) for name, own in meters.items()]
    rows.append((20.0, 20260305, POOL, "USD"))
    frame = pl.DataFrame(rows, ["UsageQuantity", "UsageDate", "Meter", "Currency"], orient="row")
    billed = fabcore.read(frame).billed
    assert by_line(billed.rows, "quantity") == {"capacity": 788, "storage": 4}
    assert billed.days["is_whole"].to_list() == [True] * 4 + [False]
    assert billed.capacities.select("sku", "cu_hour_price").row(0) == ("F8", None)
    assert billed.days["cost"].null_count() == 5


def test_the_real_excerpt_and_bills_of_other_services(shared):
    days = fabcore.read(shared / "data/bill/real-quantities.csv").billed.days
    assert days["cu_hours"].head(8).to_list() == pytest.approx([192] * 8)
    for path in (*(shared / "data/bill").glob("EA_*"), *(shared / "data/bill").glob("focus*")):
        assert fabcore.read(path).bill.is_empty()


def test_a_size_is_not_guessed_from_days_with_pauses():
    pauses = [charge(day, POOL, 1.0, details=PAUSE) for day in DAYS]
    billed = fabcore.read(export([*running(DAYS, 4, 1), *pauses])).billed
    assert billed.capacities["sku"].item() is None


def test_a_reservation_ends_where_its_hours_are_paid_again_or_with_its_term():
    rows = [*running(range(5), 8, 2, kind="Reserved"), *running(range(5, 10), 8, 2)]
    ended = Reservation(8, "westeurope", end=date(2026, 3, 5))
    assert fabcore.read(export(rows)).billed.reservations == (ended,)
    rows = [*running(range(5), 8, 2), *running(range(5, 10), 8, 2, kind="Reserved")]
    bought = Reservation(8, "westeurope", start=date(2026, 3, 6), end=date(2027, 3, 5))
    assert fabcore.read(export(rows)).billed.reservations == (bought,)


@pytest.mark.parametrize("layout", ["focus-1.0", "ea-actual"])
def test_a_reservation_ends_where_its_renewal_takes_over(layout):
    old = export(running(range(5), 8, 2, kind="Reserved"), layout)
    new = export(running(range(5, 10), 8, 2, kind="Reserved"), layout)
    new = new.with_columns(pl.col("^(benefit|CommitmentDiscount)Id$").str.replace("0rder", "next"))
    assert fabcore.read(pl.concat([old, new])).billed.reservations == (
        Reservation(8, "westeurope", end=date(2026, 3, 5)),
        Reservation(8, "westeurope", start=date(2026, 3, 6), end=date(2027, 3, 5)),
    )


def test_unused_hours_without_a_region_are_in_that_of_their_order():
    frame = export([*running(DAYS, 8, 2, kind="Reserved"), *unused(DAYS, 4)], "ea")
    region = pl.when(pl.col("ResourceName").is_not_null()).then("ResourceLocation")
    telemetry = fabcore.read(frame.with_columns(ResourceLocation=region))
    assert telemetry.billed.reservations == (Reservation(12, "westeurope"),)
    assert set(telemetry.bill["region"]) == {"westeurope"}


def test_a_reserved_capacity_has_the_price_of_its_region():
    rows = [*running(DAYS, 8, 2, kind="Reserved", unit_price=0.0), *running(DAYS, 2, 1, "dev")]
    billed = fabcore.read(export(rows)).billed
    assert billed.capacities["cu_hour_price", "discount_pct"].row(1) == (PRICE, 40)
    assert not billed.caveats


def test_capacities_known_only_by_id_keep_the_bills_reservation():
    ids = [f"{digit * 8}-0000-0000-0000-000000000000" for digit in "12"]
    rows = [*running(DAYS, 8, 2, kind="Reserved"), *running(DAYS, 2, 1, "dev")]
    billed = fabcore.read([work(*ids), export(rows)]).billed
    assert billed.reservations == (Reservation(8, "westeurope"),)


def test_a_fully_reserved_bill_gives_an_estimated_price():
    billed = fabcore.read(export(running(DAYS, 8, 2, kind="Reserved", unit_price=0.0))).billed
    assert billed.capacities["cu_hour_price"].item() == pytest.approx(RESERVED_PRICE / 0.595, 1e-5)
    assert [each.code for each in billed.caveats] == ["bill_price_estimated"]


def hourly(sources, scenario):
    summary = fabcore.replay(sources, scenario).summary
    costs = dict(summary.select("capacity", pl.col("capacity_cost") / 48).rows())
    return summary["currency"][0], pytest.approx(costs)


def test_a_replay_takes_from_the_bill_what_the_user_leaves_out():
    sources = [work("PROD", "dev"), export(TENANT)]
    assert hourly(sources, None) == ("EUR", {"PROD": 72 * RESERVED_PRICE, "dev": 4 * 0.19})
    larger = {"PROD": 72 * RESERVED_PRICE + 56 * PRICE, "dev": 128 * 0.19}
    assert hourly(sources, "F128") == ("EUR", larger)
    own = {"sku": "F8", "prices": {"cu_hour": 1, "reservations": {"cu": 1, "region": "EU North"}}}
    # The bill's reservation in the other region is still held.
    assert hourly(sources, own) == ("EUR", {"PROD": 72 * 0.6, "dev": 7.6})
    own["prices"]["reservations"] = {"cu": 1, "region": "EU West"}
    assert hourly(sources, own) == ("EUR", {"PROD": 7.6, "dev": 8})
    dollars = {"sku": "F128", "prices": {"currency": "USD"}}
    assert hourly(sources, dollars)[0] == "USD" and hourly(sources, dollars)[1] != larger


def test_a_currency_needs_a_price_from_the_user_or_the_bill():
    euros = {"sku": "F8", "prices": {"currency": "EUR"}}
    assert hourly([work("a"), export(running(DAYS, 8, 2, "a"))], euros) == ("EUR", {"a": 8 * PRICE})
    with pytest.raises(fabcore.InputError, match=r"prices\.currency: the default price is in USD"):
        fabcore.replay(work("a"), euros)


def test_recorded_regions_place_a_reservation_without_a_bill():
    regions = pl.DataFrame({"Capacity name": ["a", "b"], "Region": ["West Europe", "North Europe"]})
    held = {"sku": "F8", "prices": {"reservations": {"cu": 16, "region": "westeurope"}}}
    assert hourly([work("a", "b"), regions], held)[1] == {"a": 16 * 0.18 * 0.595, "b": 8 * 0.18}


def test_the_bill_prices_no_p_sku_and_lends_no_reservation_of_others():
    rows = [*running(DAYS, 8, 2, kind="Reserved"), *running(DAYS, 4, 2, "other", kind="Reserved")]
    sources = [pl.concat([work("prod", sku="F8"), work("old", sku="P1")]), export(rows)]
    assert hourly(sources, None) == ("EUR", {"prod": 8 * RESERVED_PRICE, "old": None})


def test_telemetry_without_a_name_is_the_bills_only_capacity():
    sources = [work("x").drop("capacity"), export(running(DAYS, 8, 2))]
    assert hourly(sources, None) == ("EUR", {"default": 8 * PRICE})


def test_bad_bills_name_their_fault():
    frame = export(running(DAYS, 8, 2), "ea")
    with pytest.raises(fabcore.InputError, match='row 1, column Cost: got "free"'):
        fabcore.read(frame.with_columns(Cost=pl.lit("free")))
    dollars = export(running(DAYS, 8, 2, "us"), "ea").with_columns(BillingCurrency=pl.lit("USD"))
    with pytest.raises(fabcore.InputError, match="amounts in EUR and USD"):
        fabcore.replay([work("prod"), frame, dollars], "F8")


def test_a_size_is_not_guessed_where_days_have_no_rows():
    weekdays = [day for day in range(1, 19) if day % 7 not in (0, 6)]
    billed = fabcore.read(export(running(weekdays, 4, 2))).billed
    assert billed.capacities["sku"].to_list() == [None]


def test_inspect_shows_prices_in_the_bills_currency():
    text = fabcore.inspect(export(running(range(5), 64, 40))).to_text()
    assert "0.22 EUR" in text and "$" not in text
