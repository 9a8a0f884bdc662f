from typing import Any

import click
import polars as pl

from fabcore import output, wording
from fabcore.cli import terminal
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import as_recorded_option, scenario_options
from fabcore.errors import InputError
from fabcore.ledger.tables import worst_first
from fabcore.replaying import replay
from fabcore.result import Result
from fabcore.scenario import Scenario
from fabcore.throttling import GAUGES

_WORST_EPISODES = 5


@click.command("replay")
@scenario_options
@as_recorded_option
@click.option("--timeline", metavar="FILE", help="Write the timeline (.csv, .parquet, .jsonl).")
@click.option("--outcomes", metavar="FILE", help="Write each operation with its outcome.")
@reading_options
@terminal.json_option
def command(
    inputs: Inputs,
    scenario: Scenario,
    as_recorded: bool,
    timeline: str | None,
    outcomes: str | None,
    as_json: bool,
) -> None:
    """What happens, and what does it cost?

    Replays operations or a series through smoothing, throttling and the scenario's controls.
    --sku and --overage override the scenario file.
    """
    tables = [path for path in (timeline, outcomes) if path is not None]
    for path in tables:
        output.check_table_path(path)
    output.check_distinct(tables, inputs.files)
    result = replay(inputs.telemetry(), scenario, as_recorded)
    if outcomes is not None:
        if not result.telemetry.has_operations:
            raise InputError("--outcomes: the input is a series, which has no operations")
        output.write_table(result.operations, outcomes)
    if timeline is not None:
        output.write_table(result.timeline, timeline)
    if as_json:
        terminal.print_json(
            {"summary": result.summary, "episodes": result.episodes, "notes": result.notes}
        )
        return
    terminal.say(result.answer, "bold")
    _print_summary(result.summary)
    _print_bill(result)
    _print_episodes(result.episodes, named=result.summary.height > 1)
    terminal.notes(result.notes)


def _print_summary(summary: pl.DataFrame) -> None:
    if summary.height > 1:
        terminal.table(
            "",
            ["Capacity", "SKU", "Operations", "Delayed", "Rejected", "Throttled", "Cost"],
            (
                [
                    row["capacity"],
                    row["sku"],
                    *(wording.number(row[name]) for name in ("operations", "delayed", "rejected")),
                    wording.duration(row["throttled_minutes"]),
                    wording.money(row["total_cost"], row["currency"]),
                ]
                for row in summary.iter_rows(named=True)
            ),
            text_columns=2,
        )
        return
    row = summary.row(0, named=True)
    lines = [
        [
            wording.stage(gauge.stage),
            wording.duration(row[f"{gauge.stage}_minutes"]),
            f"{gauge.label}: {wording.percent(row[f'peak_{gauge.column}'], 1)}",
        ]
        for gauge in GAUGES
    ]
    lines += [
        [wording.stage(name), wording.duration(row[f"{column}_minutes"]), ""]
        for name, column in (("surge_protection", "surge_protection"), ("pause", "paused"))
        if row[f"{column}_minutes"]
    ]
    work = (
        "" if row["operations"] is None else f"{wording.counted(row['operations'], 'operation')}, "
    )
    title = (
        f"{wording.moment(row['start'])} to {wording.moment(row['end'])} UTC: "
        f"{work}{wording.number(row['cu_seconds'])} CU-seconds"
    )
    terminal.table(title, ["Stage", "Time", "Peak of its gauge"], lines)


def _print_bill(result: Result) -> None:
    if result.summary["total_cost"].has_nulls():
        return
    currency, days = result.scenario.prices.currency, max(result.summary["days"])
    lines = result.bill.group_by("line", maintain_order=True).agg(
        pl.col("cu_hours", "cost", "monthly_cost").sum()
    )
    rows = [
        *lines.filter((pl.col("cost") >= 0.005) | (pl.col("line") == "capacity")).rows(),
        ("total", None, *lines.select(pl.col("cost", "monthly_cost").sum()).row(0)),
    ]
    terminal.table(
        "",
        ["Bill", "CU-hours", "Cost", f"Monthly, from {round(days, 1 if days >= 1 else 2):g} days"],
        (
            [
                wording.stage(line),
                "" if cu_hours is None else wording.number(cu_hours, 1),
                wording.money(cost, currency),
                wording.money(monthly if days else None, currency),
            ]
            for line, cu_hours, cost, monthly in rows
        ),
    )


def _what(episode: dict[str, Any]) -> str:
    name = wording.stage(episode["stage" if episode["cause"] == "throttling" else "cause"])
    return f"{name}: {episode['subject']}" if episode["subject"] else name


def _print_episodes(episodes: pl.DataFrame, named: bool) -> None:
    if episodes.is_empty():
        return
    worst = worst_first(episodes).head(_WORST_EPISODES)
    terminal.table(
        "Episodes"
        if worst.height == episodes.height
        else f"The {worst.height} worst of {episodes.height:,} episodes",
        [*["Capacity"] * named, "Start (UTC)", "What", "Lasted", "Delayed", "Rejected"],
        (
            [
                *[episode["capacity"]] * named,
                wording.moment(episode["start"]),
                _what(episode),
                wording.duration(episode["minutes"]),
                wording.number(episode["delayed"]),
                wording.number(episode["rejected"]),
            ]
            for episode in worst.iter_rows(named=True)
        ),
        text_columns=2 + named,
    )
