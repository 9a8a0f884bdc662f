"""Proposes which workspaces to move, from a rough load of each. A replay then decides."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, count, islice, product
from typing import NamedTuple

import numpy as np
import polars as pl

from fabcore import billing, prices
from fabcore._util import Floats, dictionary_encode
from fabcore.analysis.forecast import FUTURES
from fabcore.analysis.plan.judging import Round
from fabcore.analysis.plan.search import NEAR
from fabcore.analysis.plan.tenant import Tenant
from fabcore.billing import LICENCE_CU
from fabcore.errors import InputError
from fabcore.scenario import Scenario, check_names
from fabcore.throttling import BACKGROUND_BLOCK_TIMEPOINTS as BLOCK
from fabcore.timepoints import DAY_TIMEPOINTS, TIMEPOINT_MICROS, TIMEPOINT_SECONDS

_MOST_DAYS = 35
_MOST_LAYOUTS_TO_LIST = 70_000
# A move must save this share of the bill to be worth making.
_MOVE_SHARE = 0.001
# The rough load can err either way, so layouts are proposed for a little less and for more.
_MARGINS = (0.97, 1.05, 1.25, 1.5)
_BIN = BLOCK // 4
Group = frozenset[int]


class Unit(NamedTuple):
    """A workspace, or without one all that must stay on a capacity."""

    workspace: str | None
    home: str
    least_cu: int
    viewers: frozenset[str]


class Layouts:
    def __init__(self, tenant: Tenant) -> None:
        question, replay = tenant.question, tenant.unthrottled
        if (
            len(replay.with_operations) < len(tenant.names)
            or "workspace" not in replay.telemetry.columns
        ):
            raise InputError("rearrange: it needs operations with workspaces on every capacity")
        known = replay.telemetry.names("workspace")
        check_names(
            [name for name in question.pinned if not known.meant_by(name)], known.shown, "pinned"
        )
        pinned = {name for typed in question.pinned for name in known.meant_by(typed)}
        self._tenant, self._sizes = tenant, [sku.cu for sku in question.sizes if sku.cu]
        self._movable = {name: home for name, home in tenant.homes.items() if name not in pinned}
        places, self._interactive, self._background = self._loads()
        self._units = [self._unit(*place) for place in places]
        regions = dict(replay.telemetry.facts.select("capacity", "region").drop_nulls().rows())
        self._regions = {
            name: regions.get(name, "").lower().replace(" ", "") for name in tenant.names
        }
        self._most = question.max_capacities or len(tenant.names) + 2
        taken = {
            name.lower() for name in (*tenant.names, *replay.telemetry.names("capacity").shown)
        }
        for region in sorted(set(self._regions.values())):
            fresh = (
                name
                for n in count(1)
                if (name := f"new {n}") not in taken and name not in self._regions
            )
            self._regions |= dict.fromkeys(islice(fresh, max(min(self._most - 1, 2), 0)), region)
        self._price = float(np.mean([each.judge.price for each in tenant.searches.values()]))

    def _loads(self) -> tuple[list[tuple[str, str | None]], Floats, Floats]:
        """Return the units, and by bin the interactive CU that arrive and the background CU."""
        replay, col = self._tenant.unthrottled, pl.col
        spans = [edge // TIMEPOINT_MICROS for span in replay.spans_micros.values() for edge in span]
        first = max(min(spans), max(spans) - _MOST_DAYS * DAY_TIMEPOINTS) // BLOCK * BLOCK
        bins = (max(spans) + BLOCK - first) // BLOCK * (BLOCK // _BIN) + 4
        loads = (col("outcome") == "ran") & ~col("on_demand") & pl.coalesce(col("^billable$"), True)
        own = (
            pl.when(col("workspace").is_in(list(self._movable))).then("workspace")
            if self._movable
            else pl.lit(None, pl.String).alias("workspace")
        )
        rows = pl.concat(
            batch.filter(col("outcome").is_not_null())
            .group_by(
                "capacity", own, "kind", bin=((col("opens") - first) // _BIN).clip(-1, bins - 1)
            )
            .agg(cu_seconds=(col("replayed_cu_seconds") * loads).sum())
            for batch in replay.rows(["workspace", "kind", "billable"])
        ).sort("capacity", "workspace")
        codes, places = dictionary_encode(rows.select("capacity", "workspace"))
        opened = np.zeros((2, places.height, bins + 1))
        np.add.at(
            opened,
            ((rows["kind"] == "background").to_numpy().astype(int), codes, rows["bin"].to_numpy()),
            rows["cu_seconds"].to_numpy(),
        )
        day, so_far = DAY_TIMEPOINTS // _BIN, np.cumsum(opened[1, :, :bins], axis=1)
        so_far[:, day:] -= so_far[:, :-day].copy()
        to_cu = 1 / (_BIN * TIMEPOINT_SECONDS)
        return places.rows(), opened[0, :, :bins] * to_cu, so_far / day * to_cu

    def _unit(self, home: str, workspace: str | None) -> Unit:
        work = self._tenant.work.filter(capacity=home)
        is_own = (
            pl.col("workspace") == workspace
            if workspace
            else ~pl.col("workspace").is_in([*self._movable, ""]).fill_null(False)
        )
        needs = self._tenant.needs_for(work.filter(is_own), [home])
        if "on_demand" not in self._tenant.question.without:
            needs = needs._replace(spark_vcores=0, warehouse_cu=0)
        least = next(
            (
                cu
                for cu in self._sizes
                if not any(chain(needs.broken_by(_plain(cu)), needs.unknowns(_plain(cu))))
            ),
            self._sizes[-1],
        )
        return Unit(workspace, home, least, needs.viewers)

    def _cost(self, margin: float, group: Group) -> float:
        """Return about what a month costs on the cheapest size that holds these units."""
        if not group:
            return 0.0
        tenant, members = self._tenant, sorted(group)
        background = self._background[members].sum(axis=0) * margin
        load = self._interactive[members].sum(axis=0) * margin + background
        discount = tenant.prices.reservation_discount_pct / 100 if tenant.may_reserve else 0
        viewers = frozenset[str]().union(*(self._units[each].viewers for each in members))
        licences = min(
            len(viewers), math.inf if tenant.question.viewers is None else tenant.question.viewers
        ) * (tenant.viewer_price or 0)
        least, best = (
            max(load.mean() * 0.9, *(self._units[each].least_cu for each in members)),
            math.inf,
        )
        for cu in (cu for cu in self._sizes if cu >= least):
            if (rent := cu * prices.HOURS_PER_MONTH * self._price * (1 - discount)) >= best:
                break
            cost, owed = rent + (licences if cu < LICENCE_CU else 0), np.cumsum(load - cu)
            if (
                owed - np.minimum.accumulate(owed.clip(max=0)) + BLOCK // _BIN * (background - cu)
            ).max() > 0:
                beyond = (load.reshape(-1, BLOCK // _BIN).mean(axis=1) - cu).clip(
                    0
                ).mean() * prices.HOURS_PER_MONTH
                cost += (
                    math.inf
                    if "overage" in tenant.question.without
                    else billing.charge("overage", beyond, self._price)
                )
            best = min(best, cost)
        return min(best, 1e15)

    def proposals(self) -> list[dict[str, str]]:
        """Return some sets of moves, each as workspaces with their new capacity."""
        demands = [each.judge.demand for each in self._tenant.searches.values() if each.judge.weeks]
        ahead = np.array([7.0 * self._tenant.question.horizon_weeks])
        growth = (
            np.mean([np.percentile(each.levels(FUTURES, 0, ahead), 75) for each in demands])
            if demands
            else 1
        )
        found = []
        for margin in _MARGINS:
            self._tenant.question.progress("Trying where workspaces could go")
            cost = cache(partial(self._cost, float(margin * growth)))
            start = tuple(unit.home for unit in self._units)
            total = partial(
                self._total,
                cost,
                _MOVE_SHARE * min(self._total(cost, 0, start), 1e7)
                if len(self._tenant.names) <= self._most
                else 1,
            )
            choices = [self._targets(unit) for unit in self._units]
            is_small = math.prod(map(len, choices)) <= _MOST_LAYOUTS_TO_LIST
            layout = min(product(*choices), key=total) if is_small else self._descend(start, total)
            found.append(
                {
                    str(unit.workspace): place
                    for unit, place in zip(self._units, layout, strict=True)
                    if place != unit.home
                }
            )
        return [
            moves for number, moves in enumerate(found) if moves and moves not in found[:number]
        ]

    def _targets(self, unit: Unit) -> list[str]:
        same = (
            name for name, region in self._regions.items() if region == self._regions[unit.home]
        )
        return list(dict.fromkeys([unit.home, *(same if unit.workspace else ())]))

    def _total(
        self, cost: Callable[[Group], float], move_cost: float, layout: Sequence[str]
    ) -> float:
        groups, moves = defaultdict(list), 0
        for number, place in enumerate(layout):
            groups[place].append(number)
            moves += place != self._units[number].home
        return (
            sum(cost(frozenset(each)) for each in groups.values())
            + moves * move_cost
            + 1e12 * max(len(groups) - self._most, 0)
        )

    def _descend(
        self, layout: tuple[str, ...], total: Callable[[Sequence[str]], float]
    ) -> tuple[str, ...]:
        """Return the layout after each capacity in turn has made its best move, while any helps."""
        for _ in range(3):
            before = layout
            for source in self._regions:
                layout = min([layout, *self._moves_from(source, layout)], key=total)
            if layout == before:
                break
        return layout

    def _moves_from(self, source: str, layout: Sequence[str]) -> Iterator[tuple[str, ...]]:
        """Yield layouts in which a capacity's largest or smallest workspaces go to one other."""
        own = [n for n, place in enumerate(layout) if place == source and self._units[n].workspace]
        own.sort(key=lambda n: -(self._interactive[n].sum() + self._background[n].sum()))
        counts = sorted({round(each) for each in np.geomspace(1, len(own), 9)}) if own else []
        leaving = {
            frozenset(part)
            for n in counts
            for part in (own[:n], own[-n:], own[n:], own[n - 1 : n])
            if part
        }
        empty = [
            name
            for name in self._regions
            if name not in layout and self._regions[name] == self._regions[source]
        ]
        for target in (
            name
            for name in self._regions
            if name != source
            and self._regions[name] == self._regions[source]
            and name not in empty[1:]
        ):
            for part in sorted(leaving, key=sorted):
                yield tuple(target if n in part else place for n, place in enumerate(layout))


@cache
def _plain(cu: int) -> Scenario:
    return Scenario(f"F{cu}")


def rearranged(tenant: Tenant) -> Tenant:
    """Return the tenant with the moves that a replay shows to save money, or as it is."""
    question, found = tenant.question, list[tuple[float, int, Tenant]]()
    most = question.max_capacities or math.inf
    for each in (
        tenant,
        *(Tenant(question, moves, tenant) for moves in Layouts(tenant).proposals()),
    ):
        choice = each.cheapest(last=Round.SCREENED)
        if choice and len(each.names) <= most:
            found.append((choice.cost * (1 + _MOVE_SHARE * len(each.moves)), len(found), each))
    if not found and len(tenant.names) > most:
        raise InputError(
            "max_capacities: pinned workspaces and regions need more than "
            f"{question.max_capacities}"
        )
    before = tenant.cheapest() if len(tenant.names) <= most else None
    best, least = tenant, before.cost / NEAR if before else math.inf
    for screened_cost, _, each in sorted(found):
        if each.moves and screened_cost < least and (after := each.cheapest()):
            cost = after.cost * (1 + _MOVE_SHARE * len(each.moves))
            best, least = (each, cost) if cost < least else (best, least)
    return best
