import functools
import json

import polars as pl
import pytest

import fabcore
from fabcore import episode_causes
from fabcore._ledger.replay import Replay
from tests.support.workloads import at, frame, operation, random_rows, random_scenario, table


def spikes(**costs):
    return table(
        *(
            operation(0, cost, item=name, user=f"{name}@example.com", workspace="W")
            for name, cost in costs.items()
        )
    )


@pytest.mark.parametrize(
    ("costs", "top", "minutes", "ending"),
    [
        ({"a": 2400, "b": 600}, 3, [15, 0], "Without it, all throttling goes away."),
        (
            {"a": 3000, "b": 1800, "c": 6},
            3,
            [30.5, 5.5, 0],
            "Without a and b, all throttling goes away.",
        ),
        (
            {"a": 3000, "b": 1800},
            1,
            [30, 5],
            "Even without it, 5 min of the episode is still throttled.",
        ),
        ({"a": 3000}, 3, [15, 0], "Without it, all throttling goes away."),
        ({"a": 3000}, 0, [15], "with 100% of the usage and carryforward."),
    ],
)
def test_replays_leave_out_one_more_cause_until_the_episode_is_gone(
    costs, top, minutes, ending, rendered
):
    found = fabcore.explain(spikes(**costs), "F2", top=top)
    assert found.replays["episode_minutes"].to_list() == minutes
    assert rendered(found).splitlines()[0].endswith(ending)


@pytest.mark.parametrize(
    ("by", "name"),
    [("user", "a@example.com"), (["workspace", "item"], "W / a"), ("capacity", "default")],
)
def test_any_name_can_be_left_out(by, name):
    found = fabcore.explain(spikes(a=2400, b=600), "F2", by=by)
    assert found.replays.select("without", "throttled_minutes").row(1) == ([name], 0)


def test_rows_without_a_name_can_be_left_out():
    rows = table(operation(0, 3000, item=None), operation(0, 5, item="a"))
    assert fabcore.explain(rows, "F2").replays.row(1)[:2] == (["(unnamed)"], 0)


@pytest.mark.parametrize("seed", range(6))
def test_leaving_rows_out_is_the_scenario_without_their_workspace(seed):
    rows = random_rows(seed)
    scenario = random_scenario(seed, rows) | {"workload": {}}
    operations = frame(rows)
    found = fabcore.replay(operations, scenario)._replay.without(pl.col("workspace") == "Sales")
    expected = fabcore.replay(
        operations, scenario | {"workload": {"without_workspaces": ["Sales"]}}
    )
    assert found.timeline.equals(expected.timeline)


def test_overage_has_causes_too(rendered):
    found = fabcore.explain(spikes(a=2400, b=600), {"sku": "F2", "overage": {"threshold_pct": 25}})
    assert found.episode is None
    assert rendered(found).startswith("Nothing was throttled")
    assert found.answer.endswith("Without it, overage goes from 0.4 to 0.0 CU-hours.")


def test_the_busiest_capacity_is_explained(rendered):
    rows = table(
        operation(0, 30, item="a", capacity="A"), operation(0, 3000, item="b", capacity="B")
    )
    result = fabcore.replay(rows, "F2")
    assert fabcore.explain(result, at=at(60)).causes["item"].to_list() == ["b"]
    calm = fabcore.explain(result, at=at(60), capacity="A")
    assert calm.answer.startswith("At 2026-03-02 00:01:00 UTC A was not throttled.")
    assert "no usage" in rendered(fabcore.explain(result, at=at(0)))
    assert fabcore.explain(result, "F4").answer == fabcore.explain(rows, "F4").answer


def test_the_command_keeps_names_as_text(cli, golden, golden_json, tmp_path):
    names = {"=1+1": 2400, "[red]\x1b[2J": 600} | {f"i{n}": 1 for n in range(20)}
    spikes(**names).write_parquet(source := tmp_path / "ops.parquet")
    shown = cli("explain", source, "--sku", "F2", "--output", tmp_path / "causes.csv").output
    assert shown.startswith("The worst episode throttled the capacity for 15.5 min")
    assert "[red]\\x1b[2J" in shown
    golden("explain", shown)
    golden_json("explain", cli("explain", source, "--sku", "F2", "--json").output)
    assert pl.read_csv(tmp_path / "causes.csv")["item"][0] == "'=1+1"
    found = json.loads(cli("explain", source, "--sku", "F2", "--by", "user", "--json").output)
    assert sum(row["share_pct"] for row in found["causes"]) == pytest.approx(100)
    assert found["episode"]["stage"] == "interactive_delay"
    for bad in (["--at", "soon"], ["--top", "-1"], ["--by", "colour"], ["--output", source]):
        assert cli("explain", source, "--sku", "F2", *bad).exit_code == 2


@pytest.mark.parametrize(
    "ask",
    [
        lambda result: result.explain(),
        lambda result: result.explain(at(60), capacity="B"),
        lambda result: fabcore.explain(result),
        lambda result: episode_causes(result),
        lambda result: fabcore.recover(result, capacity="B"),
        lambda result: fabcore.recover(result, capacity="B", at=at(30)),
    ],
)
def test_a_question_about_one_capacity_builds_no_other_timeline(ask, monkeypatch):
    rows = (operation(0, cost, item="x", capacity=name) for name, cost in (("A", 6), ("B", 3000)))
    result, built = fabcore.replay(table(*rows), "F2"), set()
    build = Replay.timeline.func
    spy = functools.cached_property(lambda self: built.update(self.capacities) or build(self))
    spy.__set_name__(Replay, "timeline")
    monkeypatch.setattr(Replay, "timeline", spy)
    ask(result)
    # The ledger that recover tries its ways out on has no name.
    assert built - {""} == {"B"}


def test_daily_totals_and_a_series_give_the_day_s_likely_cause(rendered):
    series = fabcore.replay(spikes(a=3000), "F2").timeline.drop("capacity")
    totals = pl.DataFrame(
        {
            "Date": ["2026-03-02", "2026-03-02", "2026-03-03"],
            "ItemId": ["model", "notebook", "other"],
            "TotalCUs": [3000, 9000, 50_000],
            "ThrottlingInMin": [4, 0, 9],
        }
    )
    found = fabcore.explain([series, totals])
    assert found.causes.select("item", "cu_seconds").rows() == [("model", 3000), ("notebook", 9000)]
    assert "model, with 3,000 CU-seconds" in rendered(found) and "coarse" in found.answer
    with pytest.raises(fabcore.InputError, match="daily totals for 2026-03-02"):
        fabcore.explain([series, totals.tail(1)])
