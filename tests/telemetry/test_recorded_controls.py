"""The pauses and overage that Fabric's sources record."""

import polars as pl
import pytest

from fabcore import read, replay
from tests.telemetry import writers as w


@pytest.mark.parametrize(
    ("states", "work", "pauses"),
    [
        ({60: "Suspended"}, {}, [(60, 7200)]),
        ({60: "Suspended", 9000: "Suspended", 9900: "Active"}, {}, [(60, 7200), (9000, 9900)]),
        ({60: "Suspended", 9000: "Active"}, {}, [(60, 9000)]),
        ({7000: "Suspended"}, {}, [(7000, None)]),
        ({60: "Suspended"}, {"status": "Rejected"}, [(60, None)]),
        ({60: "Suspended"}, {"billingMode": "OnDemand"}, [(60, None)]),
    ],
)
def test_work_ends_a_pause_whose_resume_is_lost(tmp_path, states, work, pauses):
    events = [w.event(w.operation(0)), w.event(w.operation(1, begin=7200), **work)]
    events += [w.state(seconds, name) for seconds, name in states.items()]
    telemetry = read(w.save_lines(tmp_path / "e.jsonl", events))
    expected = [(w.at(paused), resumed and w.at(resumed)) for paused, resumed in pauses]
    assert telemetry.pauses.select("paused", "resumed").rows() == expected
    assert w.noted(telemetry, "no recorded resume") == (pauses[0][1] == 7200)


def test_usage_in_a_series_ends_such_a_pause_too(tmp_path):
    events = [w.summary(0), w.state(60, "Suspended"), w.summary(240), w.summary(241)]
    assert read(w.save_lines(tmp_path / "e.jsonl", events)).pauses["resumed"][0] == w.at(7200)


@pytest.mark.parametrize("paid", [0.0, 90.0])
@pytest.mark.parametrize("source", ["events", "model"])
def test_recorded_overage_is_read(tmp_path, source, paid):
    if source == "events":
        rows = [w.summary(n, processedOverageCapacityUnitsMs=paid * 1000 * n) for n in range(2)]
        given = w.save_lines(tmp_path / "e.jsonl", rows)
    else:
        row = {"Base capacity units": 8, "Interactive": 10.0, "Background": 5.0}
        given = pl.DataFrame(
            row | {"Window start time": w.at(30 * n), "Processed overage": paid * n} for n in (0, 1)
        )
    series = read(given).series
    assert series.get_column("overage_cu_seconds", default=pl.Series([0])).sum() == paid
    assert any("paid overage" in note for note in replay(given).notes) == bool(paid)
