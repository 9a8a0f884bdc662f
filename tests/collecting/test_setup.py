"""Arguments: the capacity, its region, the app's clock and the folder."""

from uuid import UUID

import polars as pl
import pytest

import fabcore
from fabcore import InputError
from fabcore.telemetry.store import ingesting
from tests.collecting.folders import assert_holds_once, snapshot, stored
from tests.collecting.stand_in import CAPACITY, DAY, DETAIL, HOUR, NOW, OTHER_CAPACITY, SERIES


def test_the_query_is_plain_dax_on_the_apps_clock(model, collect):
    model.utc_offset = 5.5 * HOUR
    collect(utc_offset_hours=5.5, region="East US")
    start = "'Item History Operation Detail'[OperationStartTime]"
    assert model.calls[-1][1] == (
        "DEFINE\n"
        f"    MPARAMETER 'CapacitiesList' = {{\"{CAPACITY}\"}}\n"
        "    MPARAMETER 'RegionName' = \"East US\"\n"
        "EVALUATE FILTER('Item History Operation Detail', "
        f"{start} >= (DATE(2026, 3, 31) + TIME(5, 30, 0)) && "
        f"{start} < (DATE(2026, 4, 1) + TIME(5, 30, 0)))"
    )


@pytest.mark.parametrize("capacity", [CAPACITY.upper(), UUID(CAPACITY), " production "])
def test_a_capacity_is_an_id_or_a_name(collect, tmp_path, capacity):
    assert collect(capacity=capacity).capacity == CAPACITY
    assert set(stored(tmp_path, "series")["capacity"]) == {CAPACITY}


@pytest.mark.parametrize(
    ("capacity", "hint"),
    [
        ("Prodution", 'Did you mean "Production"'),
        (CAPACITY[:-1] + "0", f'Did you mean "{CAPACITY}"'),
        ('x"} EVALUATE Items //', "it lists Production"),
        ("../elsewhere", "it lists Production"),
    ],
)
def test_an_unknown_capacity_is_refused(model, collect, tmp_path, capacity, hint):
    with pytest.raises(InputError, match=f"knows no capacity.*{hint}"):
        collect(capacity=capacity)
    assert not list(tmp_path.iterdir())
    assert not any("Items" in dax for _, dax in model.calls)


def test_a_name_that_two_capacities_share_is_refused(model, collect):
    same_name = pl.lit("Twin").alias("Capacity name")
    model.tables["Capacities"] = model.tables["Capacities"].with_columns(same_name)
    with pytest.raises(InputError, match=f"give an id: {CAPACITY} and {OTHER_CAPACITY}"):
        collect(capacity="Twin")


@pytest.mark.parametrize(
    ("capacity", "region"), [(OTHER_CAPACITY, "West Europe"), (CAPACITY, "East US")]
)
def test_a_needed_region_is_found(model, collect, capacity, region):
    model.needs_region = region
    run = collect(capacity=capacity)
    assert run.suspect == ()
    assert f'The model was asked under the region "{region}".' in run.notes


def test_a_region_stays_text(model, collect):
    model.needs_region = "x\" EVALUATE 'Items' //"
    assert collect(region=model.needs_region).suspect == ()


@pytest.mark.parametrize(("hours", "words"), [(2, "2 h in the future"), (-5, "5 h old")])
def test_a_forgotten_offset_is_suspected(model, collect, hours, words):
    model.utc_offset = hours * HOUR
    assert f"The newest timepoint is {words}" in collect().suspect[0]


@pytest.mark.parametrize("hours", [1, -8])
def test_a_clock_that_moved_is_refused_until_the_offset_follows(model, collect, tmp_path, hours):
    collect()
    before = snapshot(tmp_path)
    model.clock.now += DAY
    model.utc_offset = hours * HOUR
    with pytest.raises(InputError, match=f"give utc_offset_hours={hours};"):
        collect()
    assert snapshot(tmp_path) == before
    assert collect(utc_offset_hours=hours).suspect == ()
    held = model.held(DETAIL).filter(pl.col("OperationStartTime") >= NOW - 30 * HOUR)
    assert_holds_once(tmp_path, held)


def test_a_load_that_repeats_hourly_is_not_a_moved_clock(model, collect):
    hourly = pl.col("Window start time").dt.minute().cast(pl.Float64)
    model.tables[SERIES] = model.tables[SERIES].with_columns(Interactive=hourly)
    collect()
    model.clock.now += DAY
    assert collect().suspect == ()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"evaluate": "EVALUATE"}, "evaluate: give a function"),
        ({"capacity": [CAPACITY]}, "give one capacity's id or name"),
        ({"capacity": " "}, "give one capacity's id or name"),
        ({"days": 0}, "days: got 0"),
        ({"days": "7"}, 'days: got "7"'),
        ({"utc_offset_hours": 60}, "from -12 to 14"),
        ({"utc_offset_hours": 5.3}, "such as 1 or 5.5"),
        ({"utc_offset_hours": float("nan")}, "got nan"),
        ({"region": "a\nb"}, "region: got"),
        ({"folder": "abfss://workspace@onelake/Files"}, "give a path, not a URL"),
        ({"folder": __file__}, "cannot create it"),
    ],
)
def test_bad_arguments_are_refused_before_any_query(model, tmp_path, arguments, message):
    good = {"evaluate": model, "capacity": CAPACITY, "days": 1, "folder": tmp_path}
    with pytest.raises(InputError, match=message):
        fabcore.collect(**good | arguments)
    assert model.calls == []


def test_a_lakehouse_that_is_not_mounted_is_refused(model, tmp_path, monkeypatch):
    monkeypatch.setattr(ingesting, "_LAKEHOUSES", tmp_path)
    files = tmp_path / "default" / "Files"
    with pytest.raises(InputError, match="attach a default lakehouse"):
        fabcore.collect(model, CAPACITY, 1, files / "history")
    files.mkdir(parents=True)
    assert fabcore.collect(model, CAPACITY, 1, files / "history").fetched_rows


def test_a_folder_name_is_not_a_pattern(model, tmp_path):
    folder = tmp_path / "Capacité [F8]" / "new"
    fabcore.collect(model, CAPACITY, 1, str(folder))
    assert fabcore.collect(model, CAPACITY, 1, folder).days["added_rows"].sum() == 0
