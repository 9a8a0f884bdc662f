import click

from fabcore._util import write_table
from fabcore.analysis.explain import Explanation
from fabcore.api.explain import explain
from fabcore.cli import shares, terminal
from fabcore.cli.reading import Inputs, reading_options
from fabcore.cli.scenarios import as_recorded_option, scenario_options
from fabcore.scenario import Scenario
from fabcore.wording import duration, heading, moment, money, number, percent, shown_zone


@click.command("explain")
@click.option(
    "--at",
    metavar="TIME",
    help=(
        "Such as 2026-03-02T09:30, in --local-time.  [default: the episode going on, or the worst]"
    ),
)
@shares.by_option("item")
@shares.capacity_option
@click.option("--top", default=3, show_default=True, help="Replay without up to this many causes.")
@shares.output_option
@scenario_options
@as_recorded_option
@reading_options
@terminal.json_option
def command(
    inputs: Inputs,
    scenario: Scenario,
    as_recorded: bool,
    at: str | None,
    by: tuple[str, ...],
    capacity: str | None,
    top: int,
    path: str | None,
    as_json: bool,
) -> None:
    """Who caused it?

    Splits one timepoint's usage and carryforward by name. Then replays without the largest
    causes, to see whether the throttling goes away.
    """
    found = explain(
        inputs.telemetry(),
        scenario,
        at=at,
        by=by,
        capacity=capacity,
        top=top,
        as_recorded=as_recorded,
    )
    if path is not None:
        write_table(found.causes, path)
    if as_json:
        terminal.print_json(found)
        return
    terminal.say(found.answer, "bold")
    _print_causes(found, list(dict.fromkeys(by)))
    _print_replays(found, scenario.prices.currency)
    terminal.notes(found.notes)


def _print_causes(found: Explanation, by: list[str]) -> None:
    if found.causes.is_empty():
        return
    amounts = ("cu_seconds", "carryforward_cu_seconds")
    total = dict.fromkeys(by, "") | found.causes.select(*amounts, "share_pct").sum().row(
        0, named=True
    )
    terminal.table(
        f"CU-seconds at {moment(found.timepoint)} {shown_zone()}",
        [*map(heading, by), "Usage", "Carryforward", "Share"],
        (
            [
                *(row[name] for name in by),
                *(number(row[name], 1) for name in amounts),
                percent(row["share_pct"], 1),
            ]
            for row in [*shares.shortened(found.causes, by).to_dicts(), total | {by[0]: "Total"}]
        ),
        text_columns=len(by),
    )


def _print_replays(found: Explanation, currency: str) -> None:
    if found.replays.height == 1:
        return
    lengths = {"episode_minutes": "This episode"} if found.episode else {}
    lengths["throttled_minutes"] = "All throttling"
    terminal.table(
        "Without the largest causes",
        ["Replay", *lengths.values(), "Delayed", "Rejected", "Cost"],
        (
            [
                f"{'And without' if step > 1 else 'Without'} {row['without'][-1]}"
                if step
                else "As it is",
                *(duration(row[name]) for name in lengths),
                number(row["delayed"]),
                number(row["rejected"]),
                money(row["total_cost"], currency),
            ]
            for step, row in enumerate(found.replays.to_dicts())
        ),
    )
