"""The keys for what is to come, what is held, and what a plan expected."""

import pickle
from datetime import date, time, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import pytest

import fabcore
from fabcore import InputError, Scenario
from fabcore.prices import region_key
from fabcore.scenario import Change
from fabcore.timepoints import micros_of
from tests.support.workloads import at, operation, table

TEXT = """
sku = "F64"
region = "West Europe"

[workload]
growth_pct_per_month = 0
additions = [
  { name = "SAP migration", start = 2026-04-01, cu = 20 },
  { name = "Retail", like = "Sales", factor = 0.5, capacity = "prod", end = 2026-09-30 },
]
edits = [{ item = "Ledger", runs_factor = 2, start = 2026-03-01, end = 2026-03-01 }]

[calendar]
holidays = "NL"
unusual = [{ start = 2025-12-22, end = 2026-01-02, item = "Backfill" }]

[capacities.old]
sku = "P1"
region = "North Europe"
prices = { monthly = 4995, end = 2026-06-30 }

[prices]
currency = "EUR"
reservations = [
  { cu = 64, region = "West Europe", end = 2026-05-31 },
  { cu = 32, region = "westeurope", start = 2026-06-01 },
]

[expected]
made = 2026-03-31

[[expected.months]]
capacity = "gone"
month = "2026-04"
cu_hours = 100
cu_hours_low = 80
cu_hours_high = 130
cost = 18
"""


@pytest.fixture
def scenario(tmp_path):
    (tmp_path / "s.toml").write_text(TEXT)
    return Scenario.from_toml(tmp_path / "s.toml")


def test_every_key_is_written_back(scenario):
    assert msgspec.toml.decode(scenario.to_toml()) == msgspec.toml.decode(TEXT)
    assert {pickle.loads(pickle.dumps(scenario)), scenario.replace(sku="f64")} == {scenario}
    assert scenario.label == (
        "old on P1, any other on F64, 64 CU reserved, 1 edit, plus SAP migration and Retail"
    )


def test_a_file_with_capacities_and_loose_values_opens_whole():
    scenario = Scenario.from_toml(Path(__file__).with_name("every_key_2.toml"))
    own = scenario.capacities["schedule"]
    assert scenario.placement == {"days": "schedule"}
    assert (scenario.on_demand.limit_of("Spark"), scenario.autoscale.up_above_pct) == (500, 85)
    assert (scenario.prices.currency, scenario.prices.reserved_cu) == ("EUR", 64)
    assert scenario.workload.edits[0].billable is True
    assert own.changes == (Change(at(days=15), sku="F16"),)
    assert [(each.time, each.days, each.action) for each in own.schedule] == [
        (time(20), ("fri",), "pause"),
        (time(7, 30), None, "resume"),
    ]
    assert own.workspace_limit.mission_critical == ("Finance",)
    assert Scenario.from_dict(msgspec.toml.decode(scenario.to_toml())) == scenario


def test_dates_are_local_and_both_count(scenario):
    since, until = scenario.workload.edits[0].span_micros(ZoneInfo("Europe/Amsterdam"))
    assert (since, until) == (micros_of(at(hours=-25)), micros_of(at(hours=-1)))
    assert scenario.workload.additions[0].span_micros(timezone.utc)[1] == 2**62
    days = scenario.calendar.days_off(date(2026, 12, 20), date(2027, 1, 5))
    assert days == {date(2026, 12, 25), date(2026, 12, 26), date(2027, 1, 1)}


def test_a_capacity_has_its_own_region_and_contract(scenario):
    own = scenario.with_setup(scenario.capacities["old"])
    assert (own.region, own.prices.monthly, own.prices.currency) == ("North Europe", 4995, "EUR")
    held = scenario.prices.reserved_on
    assert [held(date(2026, 5, 31), "EU West"), held(date(2026, 6, 1))] == [64, 32]
    assert held(date(2026, 5, 31), "North Europe") == 0


@pytest.mark.parametrize(
    ("typed", "key"),
    [
        ("AP Southeast", "southeastasia"),
        ("AU East", "australiaeast"),
        ("UK South", "uksouth"),
        ("Germany West Central", "germanywestcentral"),
        ("South Central US", "southcentralus"),
        ("South Africa North", "southafricanorth"),
        ("US North Central", "northcentralus"),
    ],
)
def test_a_region_has_one_key(typed, key):
    assert region_key(typed) == region_key(key) == key


@pytest.mark.parametrize("zone", ["+11:00", "UTC+11:00", "australia/sydney"])
def test_a_schedule_may_have_a_fixed_offset(zone):
    larger = {"time": "20:00", "timezone": zone, "sku": "F4"}
    rows = table(operation(0, 1), operation(12 * 3600, 1))
    timeline = fabcore.replay(rows, {"sku": "F2", "schedule": larger}).timeline
    assert timeline.filter(base_cu=4)["timepoint"][0] == at(hours=9)


def test_skus_may_be_objects_anywhere():
    f4 = fabcore.sku("F4")
    assert Scenario(f4, changes=[Change(at(), sku=f4)]).changes[0].sku == "F4"


def _added(**keys):
    return {"workload": {"additions": [{"name": "New", **keys}]}}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (_added(), r"additions\[0\]: give one of cu and like"),
        (_added(cu=1, start="April"), r'additions\[0\].start: got "April"; use a date such as'),
        (_added(cu=1, start="2026-04-02", end="2026-04-01"), r'\[0\].end: got "2026-04-01"'),
        (_added(cu=1, start="01/04/2026"), r'start: got "01/04/2026"; use a date such as'),
        (_added(cu=1, end="9999-12-31"), "in the years 1970 to 2199"),
        ({"calendar": {"holidays": "Atlantis"}}, 'calendar.holidays: got "Atlantis"; use .*"NL"'),
        ({"calendar": {"unusal": []}}, 'calendar.unusal: unknown key. Did you mean "unusual"'),
        ({"prices": {"reservations": [{"region": "x"}]}}, r"reservations\[0\].cu: missing; add a"),
        ({"capacities": {"a": {"prices": {"monthly": -1}}}}, "capacities.a.prices.monthly: got -1"),
        ({"capacities": {"a": 3}}, r"capacities.a: got 3; use a line \[capacities.a\]"),
        ({"placement": {"a": 3}}, "placement: got"),
        ({"changes": [{"at": 2026, "sku": "F4"}]}, r'changes\[0\].at: got "2026"'),
        (
            {"on_demand": {"experiences": "Spark", "limit_cu_hours": {"Spark": -1}}},
            "limit_cu_hours",
        ),
        ({"schedule": {"time": "20:00", "sku": "F4", "timezone": "+25"}}, r'got "\+25"'),
    ],
)
def test_errors_name_the_key_the_value_and_the_fix(keys, message):
    with pytest.raises(InputError, match=message):
        Scenario("F8", **keys)
