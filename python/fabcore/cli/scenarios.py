"""The options that say what to replay."""

import functools
from collections.abc import Callable
from typing import Any

import click

from fabcore.cli.paths import Input
from fabcore.errors import InputError
from fabcore.scenario import RECORDED, Scenario

as_recorded_option = click.option(
    "--as-recorded", is_flag=True, help="Admit all that ran, as it ran: what did happen."
)

_OPTIONS = (
    click.option(
        "--sku", metavar="SKU", help="Such as F64.  [default: what the telemetry records]"
    ),
    click.option(
        "--scenario", "scenario_path", type=Input(), metavar="FILE", help="A scenario in TOML."
    ),
    click.option(
        "--overage",
        metavar="HOURS|PCT%",
        help="Switch overage on, up to this many CU-hours a day, or this share of the SKU's.",
    ),
)


def _overage(text: str) -> dict[str, float]:
    key = "threshold_pct" if text.endswith("%") else "threshold_cu_hours"
    try:
        return {key: float(text.removesuffix("%"))}
    except ValueError:
        raise InputError(f'--overage: got "{text}"; use CU-hours (384) or a share (25%)') from None


def scenario_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --sku, --scenario and --overage to a command, which gets them as `scenario`."""

    @functools.wraps(command)
    def with_scenario(
        *args: Any, sku: str | None, scenario_path: str | None, overage: str | None, **others: Any
    ) -> Any:
        keys: dict[str, Any] = {} if sku is None else {"sku": sku}
        if overage is not None:
            keys["overage"] = _overage(overage.strip())
        base = Scenario(RECORDED) if scenario_path is None else Scenario.from_toml(scenario_path)
        return command(*args, scenario=base.replace(**keys), **others)

    decorated: Callable[..., Any] = with_scenario
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
