"""Many scenarios over as few folds as they allow."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from fabcore._ledger.folding import FoldKey
from fabcore._ledger.replayer import Replayer, run
from fabcore._ledger.summaries import summarise
from fabcore.scenario import Scenario


def summaries_of(replayer: Replayer, scenarios: Sequence[Scenario]) -> pl.DataFrame:
    """Return the summaries in the order given. `number` is the scenario's position."""
    groups: dict[FoldKey, list[int]] = defaultdict(list)
    for number, scenario in enumerate(scenarios):
        groups[replayer.key(scenario)].append(number)
    parts = []
    for numbers in groups.values():
        folded = replayer.folded(*(scenarios[number] for number in numbers))
        replays = [(scenarios[n], replayer.jobs(scenarios[n], folded)) for n in numbers]
        runs = run([job for _, jobs in replays for job in jobs], "totals")
        owners = [n for n, (_, jobs) in zip(numbers, replays, strict=True) for _ in jobs]
        parts.append(summarise(replays, runs).with_columns(number=pl.Series(owners)))
    return pl.concat(parts).sort("number", maintain_order=True)
