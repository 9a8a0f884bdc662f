"""The options that say what to replay."""

import functools
from collections.abc import Callable
from typing import Any

import click
import msgspec

from fabcore import skus
from fabcore.cli.paths import Input
from fabcore.errors import bad_value
from fabcore.scenario import RECORDED, Scenario
from fabcore.wording import FLAGS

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


def _typed(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _overage(text: str) -> dict[str, float]:
    key = "threshold_pct" if text.endswith("%") else "threshold_cu_hours"
    try:
        return {key: float(text.removesuffix("%"))}
    except ValueError:
        raise bad_value("overage", text, "use CU-hours (384) or a share (25%)") from None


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
        if others.get("invoice") and price is None:
            # An invoice has a currency even where no price is known.
            others["currency"], currency = currency, None
        size = skus.find(reserved or "")
        keys = _typed(
            {"sku": sku, "overage": None if overage is None else _overage(overage.strip())}
        )
        amounts = {
            "cu_hour": price,
            "currency": currency,
            "reserved_cu": size.cu if size else reserved,
        }
        # An error names a value by its flag, unless the value came from the scenario file.
        FLAGS.update({f"prices.{key}": _PRICE_FLAGS[key] for key in _typed(amounts)})
        FLAGS.update({key: key for key in ("sku", "overage") if scenario_path and key not in keys})
        base = Scenario(RECORDED) if scenario_path is None else Scenario.from_toml(scenario_path)
        prices = msgspec.structs.asdict(base.prices) | _typed(amounts)
        scenario = base.replace(**keys, prices=prices)
        return command(*args, scenario=scenario, **others)

    decorated: Callable[..., Any] = with_scenario
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
