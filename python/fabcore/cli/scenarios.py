"""The options that say what to replay."""

import functools
import re
from collections.abc import Callable
from typing import Any

import click
import msgspec

from fabcore import skus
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


_PRICES = (
    click.option(
        "--price",
        type=float,
        metavar="AMOUNT",
        help="Pay-as-you-go, per CU-hour.  [default: the US list price]",
    ),
    click.option("--currency", metavar="CODE", help="That of the price, such as EUR."),
    click.option("--reserved", metavar="CU", help="The reservation that you hold, such as 64."),
)
_PRICE_FLAGS = {"cu_hour": "--price", "currency": "--currency", "reserved_cu": "--reserved"}


def _overage(text: str) -> dict[str, float]:
    key = "threshold_pct" if text.endswith("%") else "threshold_cu_hours"
    try:
        return {key: float(text.removesuffix("%"))}
    except ValueError:
        raise InputError(f'--overage: got "{text}"; use CU-hours (384) or a share (25%)') from None


def _with_prices(scenario: Scenario, keys: dict[str, Any], **prices: Any) -> Scenario:
    given = {key: value for key, value in prices.items() if value is not None}
    try:
        return scenario.replace(**keys, prices=msgspec.structs.asdict(scenario.prices) | given)
    except InputError as error:
        text = str(error)
        if text.partition(":")[0].removeprefix("prices.") in given:
            text = re.sub(r"prices\.(\w+)", lambda key: _PRICE_FLAGS[key[1]], text)
        raise InputError(text) from None


def scenario_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the setup and its prices to a command, which gets them as `scenario`."""

    @functools.wraps(command)
    def with_scenario(
        *args: Any,
        sku: str | None,
        scenario_path: str | None,
        overage: str | None,
        price: float | None,
        currency: str | None,
        reserved: str | None,
        **others: Any,
    ) -> Any:
        keys: dict[str, Any] = {} if sku is None else {"sku": sku}
        if overage is not None:
            keys["overage"] = _overage(overage.strip())
        base = Scenario(RECORDED) if scenario_path is None else Scenario.from_toml(scenario_path)
        if others.get("invoice") and price is None:
            # An invoice has a currency even where no price is known.
            others["currency"], currency = currency, None
        size = skus.find(reserved or "")
        scenario = _with_prices(
            base, keys, cu_hour=price, currency=currency, reserved_cu=size.cu if size else reserved
        )
        return command(*args, scenario=scenario, **others)

    decorated: Callable[..., Any] = with_scenario
    for option in reversed(_OPTIONS + _PRICES):
        decorated = option(decorated)
    return decorated
