"""A slow, literal attribution: a debt per name, carried through every timepoint."""

from collections import Counter, defaultdict

import polars as pl

import fabcore
from tests.support.model import UNIT
from tests.support.workloads import frame, random_rows, random_scenario


def random_result(seed):
    """A replay with pauses, overage, resizes, delays and odd windows, on one or two capacities."""
    rows = random_rows(seed)
    operations = frame(rows)
    if seed % 4 == 3:
        other = frame(random_rows(seed + 100)).drop("operation_id")
        operations = pl.concat(
            [
                operations.with_columns(capacity=pl.lit("A")),
                other.with_columns(capacity=pl.lit("B")),
            ],
            how="diagonal",
        )
    return fabcore.replay(operations, random_scenario(seed, rows), as_recorded=seed % 5 == 4)


def literal_shares(result, capacity, by):
    """Per timepoint: each name's usage, the debt it brings in, and what was billed to it."""
    opening = defaultdict(list)
    for row in pl.concat(result._replay.rows([by, "billable"])).iter_rows(named=True):
        ran = row["outcome"] in ("ran", "delayed") and row["capacity"] == capacity
        if ran and row["billable"] and not row["on_demand"]:
            rate, rest = divmod(round(row["replayed_cu_seconds"] * 1000) * 2880, row["length"])
            opening[row["opens"]] += [(row[by], rate, row["length"]), (row[by], rest, 1)]

    found, debts, rates, closing = {}, {}, Counter(), defaultdict(list)
    for row in result.timeline.filter(capacity=capacity).iter_rows(named=True):
        now = int(row["timepoint"].timestamp()) // 30
        for name, rate in closing.pop(now, []):
            rates[name] -= rate
        for name, rate, length in opening.pop(now, []):
            rates[name] += rate
            closing[now + length].append((name, rate))
        settled = Counter()
        if row["paused"]:
            settled.update(debts)
            for closes, windows in closing.items():
                for name, rate in windows:
                    settled[name] += rate * (closes - now) / UNIT
            debts, rates, closing = {}, Counter(), defaultdict(list)
        usage = {name: rate / UNIT for name, rate in rates.items() if rate}
        overage = debts if row["overage_cu_seconds"] else {}
        found[row["timepoint"]] = {
            "usage": usage,
            "debt": debts,
            "overage": overage,
            "pause": settled,
        }

        debts = {} if overage else dict(debts)
        used, owed = sum(usage.values()), sum(debts.values())
        excess = (sum(rates.values()) - 30 * row["base_cu"] * UNIT) / UNIT
        if excess > 0:
            for name, amount in usage.items():
                debts[name] = debts.get(name, 0) + excess * amount / used
        elif owed + excess > 1e-9:
            debts = {name: debt * (owed + excess) / owed for name, debt in debts.items()}
        else:
            debts = {}
    return found
