import re
from pathlib import Path

import msgspec
import numpy as np
import pytest

import fabcore
from fabcore import InputError, Scenario
from fabcore.scenario import Overage

EVERY_KEY = Path(__file__).with_name("every_key.toml")


def test_a_file_with_every_key_opens_whole_replays_and_is_written_back(tmp_path):
    scenario = Scenario.from_toml(EVERY_KEY)
    assert msgspec.toml.decode(scenario.to_toml(tmp_path / "again.toml")) == msgspec.toml.decode(
        EVERY_KEY.read_text()
    )
    assert Scenario.from_toml(tmp_path / "again.toml") == scenario
    assert fabcore.replay(fabcore.generate(3), EVERY_KEY).summary["currency"].item() == "EUR"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_keeps_its_accents(tmp_path, encoding):
    text = 'sku = "f8"\r\n[workload]\r\nwithout_workspaces = ["Ventas España"]\r\n'
    (tmp_path / "s.toml").write_bytes(text.encode(encoding))
    assert Scenario.from_toml(tmp_path / "s.toml") == Scenario(
        "F8", workload={"without_workspaces": ["Ventas España"]}
    )


def test_tables_may_be_dicts_or_objects_with_numpy_numbers():
    assert Scenario("F8", overage={"threshold_pct": np.int64(25)}) == Scenario(
        "F8", overage=Overage(threshold_pct=25)
    )
    with pytest.raises(InputError, match=r"overage\.threshold_pct: got -1"):
        Scenario("F8", overage=Overage(threshold_pct=-1))


CHANGE, SCHEDULE = "[[changes]]\nat = 2026-03-02T20:00:00Z\n", "[[schedule]]\ntime = 07:00:00\n"


@pytest.mark.parametrize(
    ("sku", "text", "message"),
    [
        ("F3", "", 'sku: got "F3"'),
        ("F8", "[overge]", 'overge: unknown key. Did you mean "overage"?'),
        (
            "F8",
            "[overage]\nthreshold_hours = 1",
            'overage.threshold_hours: unknown key. Did you mean "threshold_cu_hours"?',
        ),
        ("F8", "[overage]", "overage: give one of"),
        ("F8", "[overage]\nthreshold_pct = 1\nthreshold_cu_hours = 1", "overage: give one of"),
        ("F8", "[overage]\nthreshold_pct = nan", "overage.threshold_pct: got nan"),
        ("F8", "interactive_window = 9", "interactive_window: got 9"),
        ("F8", "interactive_window = 129", "interactive_window: got 129"),
        (
            "F8",
            "[surge_protection]\nrejection_pct = 50\nrecovery_pct = 60",
            "surge_protection.recovery_pct: got 60",
        ),
        (
            "F8",
            "[surge_protection]\nrejection_pct = 50",
            "surge_protection.recovery_pct: missing",
        ),
        ("F8", '[on_demand]\nexperiences = ["Sprak"]', 'Did you mean "Spark"?'),
        ("F8", '[on_demand]\nexperiences = ["Airflow"]', 'only with all of "Data Factory"'),
        ("F8", "[workload]\ngrowth_pct = -101", "workload.growth_pct: got -101"),
        ("F8", CHANGE, "changes[0]: it changes nothing"),
        ("F8", CHANGE + 'action = "stop"', 'changes[0].action: got "stop"'),
        ("F8", CHANGE + 'sku = "G8"', 'changes[0].sku: got "G8"'),
        ("F8", CHANGE + 'action = "resume"', 'changes[0].action: a "resume" needs a "pause"'),
        ("F8", (CHANGE + 'action = "pause"\n') * 2, 'changes[1].action: a second "pause"'),
        ("F8", SCHEDULE + 'action = "resume"', 'schedule[0].action: a "resume" needs a "pause"'),
        ("F8", SCHEDULE + 'sku = "F4"\ndays = ["lun"]', 'schedule[0].days: got "lun"'),
        ("F8", SCHEDULE + 'sku = "F4"\ndays_of_month = [0]', "schedule[0].days_of_month: got 0"),
        (
            "F8",
            SCHEDULE + 'sku = "F4"\ntimezone = "Europe/Madird"',
            'Did you mean "Europe/Madrid"?',
        ),
        (
            "P1",
            "[overage]\nthreshold_pct = 25",
            "overage: overage exists on F SKUs only, not on P1",
        ),
        (
            "P1",
            CHANGE + 'action = "pause"',
            "changes[0].action: a pause exists on F and A SKUs only",
        ),
        ("F8", "[overage]\nthreshold_pct = 25\n" + CHANGE + 'sku = "P1"', "not on P1"),
        ("F8", "= 1", "line 2: cannot read"),
    ],
)
def test_a_scenario_that_cannot_exist_names_the_key(tmp_path, sku, text, message):
    (tmp_path / "s.toml").write_text(f'sku = "{sku}"\n{text}\n')
    with pytest.raises(InputError, match=f"s.toml: .*{re.escape(message)}"):
        Scenario.from_toml(tmp_path / "s.toml")


@pytest.mark.parametrize(
    ("typed", "strict"),
    [
        (
            '[[schedule]]\ntime="8 pm"\naction="Pause"\ndays="Monday"',
            '[[schedule]]\ntime=20:00:00\naction="pause"\ndays=["mon"]',
        ),
        ('[[schedule]]\ntime=7:30\nsku="f4"', '[[schedule]]\ntime=07:30:00\nsku="F4"'),
        ('[[changes]]\nat=2026-03-17\nsku="F4"', '[[changes]]\nat=2026-03-17T00:00:00Z\nsku="F4"'),
        (
            '[[changes]]\nat=2026-03-17 20:00\nsku="F4"',
            '[[changes]]\nat=2026-03-17T20:00:00Z\nsku="F4"',
        ),
        ('[[schedule]]\ntime="20:00pm"\nsku="F4"', '[[schedule]]\ntime=20:00:00\nsku="F4"'),
        (
            '[[calendar.unusual]]\nstart="22 Dec 2025"\nend="13/01/2026"',
            "[[calendar.unusual]]\nstart=2025-12-22\nend=2026-01-13",
        ),
        ('[overage]\nthreshold_pct="25 %"', "[overage]\nthreshold_pct=25"),
    ],
)
def test_values_as_people_type_them(tmp_path, typed, strict):
    for name, text in (("a", typed), ("b", strict)):
        (tmp_path / name).write_text(f'sku="F8"\n{text}\n')
    assert fabcore.Scenario.from_toml(tmp_path / "a") == fabcore.Scenario.from_toml(tmp_path / "b")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("sku=“F8”", "straight quotes"),
        ("", 'sku: missing; add a line such as sku = "F64"'),
        ('sku="F8"\nworkload' + ".a" * 2000 + "=1", "nested too deeply"),
        ("sku=F8", 'sku = "F64"'),
        ('sku="F8"\noverage="25%"', "a line [overage]"),
        ('sku="F8"\n[overage]\nthreshold_cu_hours="25%"', "use a number"),
        ('sku="F8"\n[prices]\nreservation_discount_pct=0.405', "write 40.5"),
        ('sku="F8"\n[[schedule]]\ntime="noon"\naction="pause"', '"20:00"'),
    ],
)
def test_anything_else_shows_what_to_type(tmp_path, text, advice):
    (tmp_path / "s.toml").write_text(text, encoding="utf-8")
    with pytest.raises(fabcore.InputError, match=re.escape(advice)):
        fabcore.Scenario.from_toml(tmp_path / "s.toml")
