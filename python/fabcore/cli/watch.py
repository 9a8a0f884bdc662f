from contextlib import suppress
from typing import Any

import click

from fabcore._util import write_text
from fabcore.analysis.watch import Watch
from fabcore.api.watch import watch
from fabcore.cli.alerts import deliver
from fabcore.cli.answering import question, show
from fabcore.cli.delivery import notify_extra, notify_option
from fabcore.cli.paths import check_output
from fabcore.cli.reading import Inputs
from fabcore.errors import InputError

# Each metric's column, its factor to base units, and its help.
_METRICS = {
    "alert": ("alert", 1, "1 if the capacity is throttled, about to be, or silent."),
    "throttling_probability": ("throttling_probability", 1, "The chance of throttling soon."),
    "time_to_throttling_seconds": ("minutes_to_throttling", 60, "The likeliest time until then."),
    "data_age_seconds": ("data_age_minutes", 60, "The age of the newest data."),
}
_STATE = "Where --notify remembers incidents, to send each once.  [default: your settings folder]"
_JUDGED = "watch.judged"


class _NeverSilent(click.Command):
    """A scheduler tells nobody of a failure, so the command itself says that it cannot run."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        # A panic in Rust code is no `Exception`.
        except BaseException as error:
            typed = ctx.params
            is_due = typed["notify"] and not (typed["backtest"] or ctx.meta.get(_JUDGED))
            if is_due and not isinstance(error, KeyboardInterrupt):
                problem = error.message if isinstance(error, click.ClickException) else repr(error)
                with suppress(InputError):  # the first error is the one to print
                    deliver(problem, typed["notify"], typed["state"], typed["files"])
            raise


@question(
    watch,
    notify_option,
    click.option("--state", metavar="FILE", help=_STATE),
    click.option("--prometheus", metavar="FILE", help="Write metrics for the textfile collector."),
    cls=_NeverSilent,
)
def command(inputs: Inputs, notify: tuple[str, ...], state: str | None, **options: Any) -> None:
    """Is trouble coming now?

    Gives each capacity's state, its chance of throttling soon, the likely cause and the cheapest
    remedy that lasts. Run it from a scheduler: it exits with 1 on an alert, and stale data is one.
    """
    prometheus = options.pop("prometheus")
    is_live = not options.get("backtest")
    answer = watch(inputs.telemetry(), inputs.scenario, **options)
    click.get_current_context().meta[_JUDGED] = True
    # The alert goes first, and its failure does not cost the other outputs.
    try:
        if notify and is_live:
            deliver(answer, notify, state, inputs.files)
    finally:
        show(answer)
        if prometheus is not None:
            check_output(prometheus, [".prom", ".txt"], inputs.files)
            write_text(_metrics(answer), prometheus)
    raise SystemExit(int(answer.alert and is_live))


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
