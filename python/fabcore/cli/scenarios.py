"""The options that say what to replay."""

from typing import Any

import click
import msgspec

from fabcore import skus
from fabcore.cli.paths import Input
from fabcore.errors import bad_value
from fabcore.scenario import RECORDED, Scenario
from fabcore.wording import FLAGS

SCENARIO_OPTIONS = (
    click.option("--sku", metavar="SKU", help="Such as F64.  [default: the recorded one]"),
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
        help="Pay-as-you-go, per CU-hour.  [default: the bill's, or the US list price]",
    ),
    click.option("--currency", metavar="CODE", help="That of the price, such as EUR."),
    click.option("--reserved", metavar="CU", help="The reservation that you hold, such as 64."),
)
_PRICE_KEYS = {"price": "cu_hour", "currency": "currency", "reserved": "reserved_cu"}


def _overage(text: str) -> dict[str, float]:
    key = "threshold_pct" if text.endswith("%") else "threshold_cu_hours"
    try:
        return {key: float(text.removesuffix("%"))}
    except ValueError:
        raise bad_value("overage", text, "use CU-hours (384) or a share (25%)") from None


def scenario_from(values: dict[str, Any]) -> Scenario:
    """Return the scenario of `SCENARIO_OPTIONS`, whose values it takes out of a command's."""
    path = values.pop("scenario_path")
    flags = {name: values.pop(name) for name in ("sku", "overage", *_PRICE_KEYS)}
    typed = {name: value for name, value in flags.items() if value is not None}
    if values.get("invoice") and "price" not in typed:
        # An invoice has a currency even where no price is known.
        values["currency"] = typed.pop("currency", None)
    # An error names a value by its flag, unless the value came from the scenario file.
    FLAGS.update({key: key for key in ("sku", "overage") if path and key not in typed})
    FLAGS.update(
        {f"prices.{key}": f"--{name}" for name, key in _PRICE_KEYS.items() if name in typed}
    )
    if "overage" in typed:
        typed["overage"] = _overage(typed["overage"].strip())
    if size := skus.find(typed.get("reserved", "")):
        typed["reserved"] = size.cu
    prices = {key: typed.pop(name) for name, key in _PRICE_KEYS.items() if name in typed}
    base = Scenario(RECORDED) if path is None else Scenario.from_toml(path)
    return base.replace(**typed, prices=msgspec.structs.asdict(base.prices) | prices)
