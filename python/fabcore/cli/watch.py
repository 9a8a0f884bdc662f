from collections.abc import Iterator
from functools import partial
from typing import Any

import click

from fabcore._util import write_text
from fabcore.analysis.watch import Watch
from fabcore.api.watch import watch
from fabcore.cli.alerts import Message, NeverSilent, Told, deliver, notify_extra, notify_options
from fabcore.cli.answering import question, show
from fabcore.cli.paths import check_output
from fabcore.cli.reading import Inputs

# Each metric's column, its factor to base units, and its help.
_METRICS = {
    "alert": ("alert", 1, "1 if the capacity is throttled, about to be, or silent."),
    "throttling_probability": ("throttling_probability", 1, "The chance of throttling soon."),
    "time_to_throttling_seconds": ("minutes_to_throttling", 60, "The likeliest time until then."),
    "data_age_seconds": ("data_age_minutes", 60, "The age of the newest data."),
}
# An incident is over only well below the chance that began it, so that it does not flap.
_CLEAR_BELOW_PROBABILITY = 0.2
# The kinds of incident in which users are hurt, from the mildest. Each step up is news.
_WORSENING = ("throttling", "surge_protection", "interactive_rejection", "background_rejection")
_KINDS = dict.fromkeys(("at_risk", "interactive_delay"), "throttling")
_KINDS |= dict.fromkeys(("stale", "no_data"), "silence")
_PROMETHEUS = click.option(
    "--prometheus", metavar="FILE", help="Write metrics for the textfile collector."
)


@question(watch, notify_options, _PROMETHEUS, cls=NeverSilent)
def command(inputs: Inputs, prometheus: str | None, **options: Any) -> None:
    """Is trouble coming now?

    Gives each capacity's state, its chance of throttling soon, the likely cause and the cheapest
    remedy that lasts. Run it from a scheduler: it exits with 1 on an alert, and stale data is one.
    """
    answer = watch(inputs.telemetry(), inputs.scenario, **options)
    # The alert goes first, and its failure does not cost the other outputs.
    try:
        deliver(partial(_news, answer), answer.answer)
    finally:
        show(answer)
        if prometheus is not None:
            check_output(prometheus, [".prom", ".txt"], inputs.files)
            write_text(_metrics(answer), prometheus)
    raise SystemExit(int(answer.alert and not options.get("backtest")))


def _news(answer: Watch, known: Told) -> Iterator[Message]:
    """Yield each incident that has begun, got worse or ended."""
    for row in answer.capacities.to_dicts():
        name = row["capacity"]
        was = known.get(name)
        kind = _KINDS.get(row["state"], row["state"])
        told = _WORSENING[: _WORSENING.index(was) + 1] if was in _WORSENING else [was]
        may_return = (row["throttling_probability"] or 0) >= _CLEAR_BELOW_PROBABILITY
        if row["alert"] and kind not in told:
            yield Message(name, kind, f"alert for {name}", row["message"])
        elif was and not row["alert"] and not (was in _WORSENING and may_return):
            yield Message(name, "", f"all clear for {name}", row["message"], "success")


def _metrics(answer: Watch) -> str:
    client = notify_extra("prometheus_client")
    registry = client.CollectorRegistry()
    for name, (column, factor, meaning) in _METRICS.items():
        gauge = client.Gauge(f"fabcore_{name}", meaning, ["capacity"], registry=registry)
        for capacity, value in answer.capacities.select("capacity", column).drop_nulls().rows():
            gauge.labels(capacity).set(value * factor)
    name, meaning = "fabcore_watch_timestamp_seconds", "When this was written."
    client.Gauge(name, meaning, registry=registry).set(answer.at.timestamp())
    return str(client.generate_latest(registry).decode())
