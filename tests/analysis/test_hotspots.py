import numpy as np
import polars as pl
import pytest

import fabcore
from fabcore.analysis.attribution import usage_changes
from tests.analysis.loads import days_of
from tests.support.workloads import at, operation, table


def test_items_rank_by_what_halving_them_saves_and_not_by_cu():
    rows = pl.concat(
        [
            days_of(3, 5, workspace="Data", item="Load"),
            days_of(3, 0, 18, workspace="Sales", item="Orders"),
        ]
    )
    items = fabcore.hotspots(rows, "F16").items
    assert items["item"].to_list() == ["Orders", "Load"] and items["cu_seconds"].is_sorted()
    assert (
        items["throttled_minutes_saved"][0]
        == fabcore.replay(rows, "F16").summary["throttled_minutes"].item()
    )
    paying = {"sku": "F16", "overage": {"threshold_pct": 100}}
    halved = rows.with_columns(pl.col("cu_seconds") / pl.when(item="Orders").then(2).otherwise(1))
    before, after = (
        fabcore.replay(each, paying).summary["monthly_cost"].item() for each in (rows, halved)
    )
    assert fabcore.hotspots(rows, paying).items["monthly_saving"][0] == pytest.approx(
        before - after
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_dearer_item_is_dated_a_new_one_is_named_and_a_steady_tenant_is_quiet(seed):
    rows = fabcore.generate(21, "F8", operations=20_000, seed=seed, growth_pct_per_month=5)
    steady = fabcore.hotspots(rows, "F8192").items
    assert steady["changed_at"].count() + steady["new_at"].count() == 0
    is_dearer = (pl.col("item") == "Stock levels") & (
        pl.col("start") >= at(days=12, hours=7 * seed)
    )
    is_early = (pl.col("item") == "Silver to gold") & (pl.col("start") < at(days=15))
    changed = rows.filter(~is_early).with_columns(
        pl.col("cu_seconds") * pl.when(is_dearer).then(3).otherwise(1)
    )
    items = fabcore.hotspots(changed, "F8192").items
    assert items.drop_nulls("changed_at").select("item", "changed_at", "cost_factor").rows() == [
        ("Stock levels", at(days=12), pytest.approx(3, rel=0.15))
    ]
    assert items.drop_nulls("new_at").select("item", "new_at").rows() == [
        ("Silver to gold", at(days=15))
    ]


def test_health_announces_no_slowdown_on_noise():
    random, count = np.random.default_rng(0), 6000
    start = pl.Series(random.integers(0, 14 * 86_400_000, count)).cast(pl.Duration("ms")) + at()
    end = start + pl.Series(random.integers(10, 190, count)).cast(pl.Duration("ms"))
    rows = pl.DataFrame(
        {
            "start": start,
            "end": end,
            "kind": "interactive",
            "cu_seconds": 1.0,
            "item": random.integers(0, 200, count).astype(str),
        }
    )
    found = fabcore.health(rows, "F8")
    assert found.items["colour"].count() > 10 and "No item got slower" in found.answer


def models(days=20, last_query_day=None):
    """A model that is read daily, and one that is refreshed twice a day and read until some day."""

    def row(day, hour, item, name, cu_seconds):
        kind = "interactive" if name == "Query" else "background"
        names = {"workspace": "Sales", "item": item, "operation": name, "item_kind": "Dataset"}
        return operation((24 * day + hour) * 3600, cu_seconds, kind, user=f"{item} fan", **names)

    refresh = "Dataset Scheduled Refresh"
    daily = [(1, "Old", refresh, 200_000), (13, "Old", refresh, 200_000)]
    daily += [(2, "Live", refresh, 50_000), (9, "Live", "Query", 100)]
    rows = [row(day, *each) for day in range(days) for each in daily]
    if last_query_day is not None:
        rows.append(row(last_query_day, 9, "Old", "Query", 0))
    return table(*rows)


def as_totals(rows, **more):
    by_day = rows.group_by(
        "workspace", "item", "operation", "item_kind", date=pl.col("start").dt.date()
    )
    totals = by_day.agg(pl.sum("cu_seconds"), count=pl.len())
    return totals.select(
        CapacityId=pl.lit("prod"),
        WorkspaceId="workspace",
        Date="date",
        ItemId="item",
        ItemKind="item_kind",
        OperationName="operation",
        TotalCUs="cu_seconds",
        OperationCount="count",
        **more,
    )


@pytest.mark.parametrize(
    ("days", "last_query_day", "is_unused"),
    [(20, None, True), (14, None, True), (10, None, False), (20, 3, True), (20, 10, False)],
)
def test_a_model_is_unused_after_two_weeks_without_a_query(days, last_query_day, is_unused):
    rows = models(days, last_query_day)
    for source in (rows, as_totals(rows)):
        unused = fabcore.hotspots(source, "F8").unused.select("item", "cu_seconds")
        assert unused.rows() == [("Old", days * 400_000)] * is_unused


def test_no_model_is_unused_where_the_data_has_no_queries_or_a_gap():
    rows = models()
    assert fabcore.hotspots(rows.filter(kind="background"), "F8").unused.is_empty()
    with_gap = rows.filter(~pl.col("start").is_between(at(days=4), at(days=15)))
    assert fabcore.hotspots(with_gap, "F8").unused.is_empty()


def test_stopping_unused_models_is_replayed_with_the_smaller_sku_that_holds(rendered):
    answer = fabcore.hotspots(models(), "F8")
    saving = pytest.approx(6 * 730 * 0.18)
    assert answer.stopping.rows() == [("default", 0, 0, "F2", saving, None)]
    assert "would hold on F2 and save $788 a month" in rendered(answer)
    assert "unused_unseen" in dict(answer.caveats)
    assert "not show that a smaller SKU" in rendered(fabcore.hotspots(models(), "P1"))
    larger = fabcore.hotspots(models(), "F64")
    assert "on F2 and save $8,147 a month; with them it holds on F8" in rendered(larger)
    assert "smaller_sku_limits" in dict(larger.caveats)


@pytest.mark.parametrize(("first_day", "is_unused"), [(5, True), (9, False)])
def test_a_weekly_refresh_is_quiet_from_the_start_and_a_new_model_is_not(first_day, is_unused):
    day = (pl.col("start") - at()).dt.total_days()
    is_due = (day >= first_day) & ((day - first_day) % 7 == 0)
    rows = models(17).filter((pl.col("item") == "Live") | is_due)
    assert fabcore.hotspots(rows, "F8").unused["item"].to_list() == ["Old"] * is_unused


def test_daily_totals_name_the_likely_cause(rendered):
    rows = models(3)
    throttled = as_totals(rows, ThrottlingInMin=(pl.col("operation") == "Query") * 4)
    answer = fabcore.hotspots(throttled)
    assert answer.items["item"].to_list() == ["Live", "Old"]
    assert "likeliest cause on the throttled days is Live" in rendered(answer)
    assert "largest item is Old" in rendered(fabcore.hotspots(as_totals(rows)))
    series = fabcore.replay(rows, "F2", as_recorded=True).timeline.with_columns(
        capacity=pl.lit("prod")
    )
    answer = fabcore.hotspots([as_totals(rows), series])
    assert "throttled days is Old" in answer.answer and "totals_only" in dict(answer.caveats)


def dearer_from(day, zone_hours=0):
    is_dearer = (pl.col("item") == "Live") & (pl.col("start") >= at(days=day, hours=-zone_hours))
    return models(20, 19).with_columns(
        pl.col("cu_seconds") * pl.when(is_dearer).then(3).otherwise(1)
    )


@pytest.mark.parametrize("zone", ["+11:00", "Australia/Sydney"])
def test_a_change_is_dated_in_local_days(zone, rendered):
    with fabcore.local_time(zone):
        answer = fabcore.hotspots(dearer_from(12, 11), "F64")
    assert answer.items["changed_at"].drop_nulls().to_list() == [at(days=12, hours=-11)]
    assert "3x since 2026-03-14" in rendered(answer)


def test_unusual_days_and_holidays_are_no_change():
    def changes(rows, **calendar):
        answer = fabcore.hotspots(rows, {"sku": "F64", "calendar": calendar})
        return answer.items["changed_at"].count()

    rows, days = dearer_from(17), {"start": at(days=17).date(), "end": at(days=19).date()}
    assert changes(rows) == changes(rows, unusual=[days | {"item": "Old"}]) == 1
    assert (
        changes(rows, unusual=[days]) == changes(rows, unusual=[days | {"user": "live fan"}]) == 0
    )
    christmas = dearer_from(18).with_columns(pl.col("start", "end") + pl.duration(days=280))
    assert (changes(christmas), changes(christmas, holidays="NL")) == (1, 0)


def test_without_items_workspaces_are_ranked_and_explained(rendered):
    rows = models(3).with_columns(workspace="item").drop("item")
    assert fabcore.hotspots(rows, "F2").items["workspace"][0] == "Old"
    assert "Fix Old first" in rendered(fabcore.hotspots(rows, "F2"))
    assert fabcore.explain(rows, "F2").causes["workspace"][0] == "Old"


def test_usage_changes_tell_dearer_runs_from_more_of_them():
    rows = dearer_from(12)
    again = rows.filter(pl.col("start") >= at(days=15), item="Old", kind="background")
    rows = pl.concat([rows, again])
    days = [at(days=day).date() for day in range(20)]
    changes = usage_changes(fabcore.replay(rows, "F64")._replay, days[:10], days[10:])
    assert changes.select("item", "runs_factor", "cost_factor", "since").rows() == [
        ("Old", pytest.approx(1.55), pytest.approx(1.5 / 1.55), days[15]),
        ("Live", 1, pytest.approx(2.6), days[12]),
    ]


def test_command(cli, tmp_path, golden, golden_json, rendered):
    rows = dearer_from(12).filter(pl.col("cu_seconds") > 0)
    rows.with_columns(capacity=pl.lit("prod")).write_parquet(path := tmp_path / "ops.parquet")
    arguments = ("hotspots", path, "--sku", "F4", "--overage", "25%", "--capacity", "prod")
    golden("hotspots", cli(*arguments).output)
    golden_json("hotspots", cli(*arguments, "--json").output)
    assert cli(*arguments, "--top", "1", "--output", tmp_path / "items.csv").exit_code == 0
    assert pl.read_csv(tmp_path / "items.csv").height == 2
    assert "no throttling and no money" in rendered(fabcore.hotspots(models(2), "F64", top=0))


def test_many_sparse_items_with_noisy_costs_show_no_change():
    random, count = np.random.default_rng(0), 120_000
    start = pl.Series(random.integers(0, 30 * 86_400_000, count)).cast(pl.Duration("ms")) + at()
    rows = pl.DataFrame({"start": start, "end": start, "kind": "interactive"}).with_columns(
        cu_seconds=random.lognormal(0, 1.3, count), item=random.integers(0, 6000, count).astype(str)
    )
    assert fabcore.hotspots(rows, "F64").items["changed_at"].count() == 0


def test_a_one_off_that_the_calendar_names_is_not_the_first_fix():
    backfill = table(operation(2 * 86_400, 3e6, "background", workspace="Sales", item="Backfill"))
    rows = pl.concat([models(6), backfill], how="diagonal")
    calendar = {"unusual": [{"item": "Backfill"}]}
    assert fabcore.hotspots(rows, "F8").items["item"][0] == "Backfill"
    items = fabcore.hotspots(rows, {"sku": "F8", "calendar": calendar}).items
    assert items["item"].to_list() == ["Old", "Live", "Backfill"]


def test_a_regular_item_is_not_ranked_by_its_unusual_day():
    is_runaway = (pl.col("item") == "Live") & (pl.col("start").dt.date() == at(days=5).date())
    rows = models().with_columns(pl.col("cu_seconds") * pl.when(is_runaway).then(8).otherwise(1))
    day = {"start": at(days=5).date(), "end": at(days=5).date(), "item": "Live"}
    before = fabcore.hotspots(rows, "F8").items
    after = fabcore.hotspots(rows, {"sku": "F8", "calendar": {"unusual": [day]}}).items
    assert before["item"][0] == "Live" and before["throttled_minutes_saved"][0] > 0
    assert after["throttled_minutes_saved"].sum() == 0


def test_days_of_a_lull_do_not_count_as_days_without_a_query():
    lull = {"start": at(days=5).date(), "end": at(days=14).date()}
    scenario = {"sku": "F8", "calendar": {"unusual": [lull]}}
    assert fabcore.hotspots(models(), scenario).unused.is_empty()


def test_daily_totals_blame_only_the_throttled_capacity_and_its_days():
    on_second_day = (pl.col("date") == at(days=1).date()) & (pl.col("operation") == "Query")
    throttled = as_totals(models(3), ThrottlingInMin=on_second_day * 4)
    calm = as_totals(models(3), ThrottlingInMin=0).with_columns(
        pl.col("WorkspaceId", "ItemId") + " elsewhere",
        pl.col("TotalCUs") * 9,
        CapacityId=pl.lit("dev"),
    )
    answer = fabcore.hotspots([throttled, calm])
    assert answer.items["item"].to_list()[:2] == ["Live", "Old"]
    assert "Live in Sales, which used 50,100 CU-seconds on those" in answer.answer


@pytest.mark.parametrize(
    "keys", [{"workload": {"merge_capacities": True}}, {"placement": {"Sales": "new"}}]
)
def test_unused_models_are_found_on_a_capacity_that_only_the_scenario_has(keys):
    rows = models().with_columns(capacity=pl.lit("prod"))
    assert fabcore.hotspots(rows, {"sku": "F8", **keys}).unused["item"].to_list() == ["Old"]


def test_one_capacity_of_daily_totals_can_be_chosen():
    totals = as_totals(models(3))
    other = totals.with_columns(pl.col("ItemId") + " too", CapacityId=pl.lit("dev"))
    items = fabcore.hotspots([totals, other], capacity="DEV").items
    assert items["item"].to_list() == ["Old too", "Live too"]
    with pytest.raises(fabcore.InputError, match='no capacity "test"'):
        fabcore.hotspots(totals, capacity="test")


def test_operations_without_names_are_refused():
    unnamed = models(2).drop("workspace")
    for rows in (unnamed.drop("item"), unnamed.with_columns(item=None)):
        with pytest.raises(fabcore.InputError, match="needs names"):
            fabcore.hotspots(rows, "F2")
