"""Usage by name from operations: who used the capacity, and whose debt each charge paid."""

from collections.abc import Sequence

import polars as pl

from fabcore._ledger import Replay
from fabcore.analysis.arguments import require_operations
from fabcore.analysis.chargeback.splitting import CHARGES, Usage
from fabcore.billing import Billed
from fabcore.dates import Span
from fabcore.timepoints import TIMEPOINT, TIMEPOINT_MICROS, micros_of
from fabcore.wording import Caveat, Weight, shown_zone

_UNPAID = (
    "The replay rejects {rejected:# operation}, which nobody pays for. "
    "To charge for all that really ran, replay as recorded."
)


def usage_of_operations(replay: Replay, has_invoice: bool) -> Usage:
    replay.telemetry.require_replayable()
    require_operations(replay, "chargeback")

    def sums(names: Sequence[str], periods: Sequence[Span]) -> pl.DataFrame:
        hours = {name: pl.col(name.replace("hours", "seconds")) / 3600 for name in CHARGES}
        return replay.sums(names, periods, shares=True).with_columns(**hours)

    billed = {
        name: _as_invoiced(replay, name) if has_invoice else each.billed
        for name, each in replay.capacities.items()
    }
    caveats = list(replay.caveats)
    if not replay.as_recorded and (rejected := int(replay.summary["rejected"].sum())):
        caveats.insert(0, Caveat("rejected_unpaid", _UNPAID, Weight.WARNING, rejected=rejected))
    return Usage(sums, replay.telemetry.columns, billed, shown_zone(), caveats)


def _as_invoiced(replay: Replay, name: str) -> Billed:
    """Return a capacity for as long as it is known to have been there, with work or not."""
    own, recorded = replay.capacities[name], replay.recorded
    pauses = recorded.pauses(name)
    edges = [*own.span_micros, *(event.timepoint * TIMEPOINT_MICROS for event in pauses)]
    if name in recorded.series:
        times = recorded.series[name]["timepoint"]
        edges += [micros_of(times[0]), micros_of(times[-1] + TIMEPOINT)]
    if pauses and pauses[-1].paused:
        edges += [last for _, last in replay.spans_micros.values()]
    if (span := (min(edges), max(edges))) == own.span_micros:
        return own.billed
    states = recorded.states(own.scenario, name, span, keep_pauses=True)
    return own.billed._replace(span_micros=span, states=states)
