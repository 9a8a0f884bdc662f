"""What capacities cost for being there, and the reservations that pay, region by region."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta, timezone
from functools import cached_property, lru_cache

import numpy as np
from msgspec.structs import replace

from fabcore import billing, prices
from fabcore._util import Floats
from fabcore.analysis.forecast import FUTURES
from fabcore.analysis.plan.judging import Judge
from fabcore.dates import DAY, days_span_micros
from fabcore.scenario import Reservation, Scenario, Schedule, capacity_states

_YEAR = timedelta(days=365)
# A quarter holds every weekly and monthly schedule.
_SAMPLE_DAYS = 91
# A year's commitment takes four weeks of data, or ten days if they hold a month end.
_LEAST_DAYS = {False: 27, True: 9.5}
Setups = Mapping[str, Scenario]


@lru_cache(maxsize=512)
def _hourly_cu(sku: str, schedule: tuple[Schedule, ...], start: date) -> Floats:
    span = days_span_micros(start, start + (_SAMPLE_DAYS - 1) * DAY, timezone.utc)
    return billing.hourly_cu(capacity_states(Scenario(sku, schedule=schedule), span), span)


def _pauses_by_hand(judge: Judge) -> bool:
    """Return whether today's pauses save more than a reservation, and no setup stands for them."""
    account = judge.question.accounts.get(judge.name)
    if account is None or (account.pauses.value is not None and not judge.is_series):
        return False
    return 100 * (account.paused_share or 0) > judge.question.prices.reservation_discount_pct


class Pool:
    """The capacities of one region, and the reservations that they share, for the coming year."""

    def __init__(self, region: str | None, judges: list[Judge], held: list[Reservation]) -> None:
        self.region = region
        self.judges = {judge.name: judge for judge in judges}
        self._question = question = judges[0].question
        may_buy = "reservation" not in question.without and not question.is_new
        has_data = any(j.coverage.days >= _LEAST_DAYS[bool(j.coverage.month_ends)] for j in judges)
        self.may_reserve = may_buy and has_data
        self.paused_by_hand = [judge.name for judge in judges if _pauses_by_hand(judge)]
        own = tuple(each for each in held if each.region == region)
        self._given = replace(question.prices, reserved_cu=0, reservations=own)
        self._paid_share = 1 - self._given.reservation_discount_pct / 100
        self.yearly_cu_price = max(j.price for j in judges) * self._paid_share * 24 * _YEAR.days
        year = (self._question.start + n * DAY for n in range(_YEAR.days))
        self._held_cu = np.unique([*map(self._given.reserved_on, year)], return_counts=True)

    @cached_property
    def _shrinkage(self) -> tuple[Floats, Floats]:
        """The factors by which the futures would halve the SKUs, and each one's share of a year."""
        if not (demands := [judge.demand for judge in self.judges.values() if judge.weeks]):
            return np.ones(1), np.ones(1)
        months = (np.arange(12) + 0.5) * _YEAR.days / 12
        each = [demand.levels(FUTURES, self._question.seed, months) for demand in demands]
        levels = np.average(each, 0, [demand.days.cu_seconds.mean() + 1e-9 for demand in demands])
        # The SKUs are sized for the first quarter, which may hold a project that then ends.
        levels /= max(np.median(levels[:, :3], axis=0).max(), 1)
        halvings, counts = np.unique(np.rint(np.log2(levels.clip(1 / 8, 1))), return_counts=True)
        return 2**halvings, counts / counts.sum()

    def _hourly(self, setups: Setups) -> Floats:
        """Return the CU of each member in each hour. One that has no setup has none."""
        sizes = ((s.sku, s.schedule) if (s := setups.get(n)) else ("F0", ()) for n in self.judges)
        return np.array([_hourly_cu(*each, self._question.start) for each in sizes])

    def _worth_reserving(self, hourly: Floats) -> int:
        """Return the most CU that are in use for more of the year than a reservation costs.

        This is the newsvendor rule, over the hours of the schedules and the futures' sizes.
        """
        if not self.may_reserve:
            return 0
        counted = [name not in self.paused_by_hand for name in self.judges]
        cu, hours = np.unique(hourly[counted].sum(axis=0), return_counts=True)
        uses = np.outer(self._shrinkage[0], cu).ravel()
        shares = np.outer(self._shrinkage[1], hours / hours.sum()).ravel()
        order = np.argsort(-uses)
        paying = uses[order][np.cumsum(shares[order]) > self._paid_share]
        return int(paying[0] + 1e-6) if paying.size else 0

    def monthly_cost(self, setups: Setups) -> float:
        """Return the mean month of the year, with the reservations that pay."""
        hourly = self._hourly(setups)
        own_prices = [judge.price for judge in self.judges.values()]
        price = np.average(own_prices, weights=hourly.mean(axis=1) + 1e-9)
        held_cu, days = self._held_cu
        reserved = np.maximum(held_cu, self._worth_reserving(hourly))
        unreserved = (hourly.sum(axis=0) - reserved[:, None]).clip(0).mean(axis=1)
        paid_cu = np.average(reserved * self._paid_share + unreserved, weights=days)
        return float(paid_cu * price * prices.HOURS_PER_MONTH)

    def purchases(self, setups: Setups, starts: Mapping[str, date]) -> Iterator[Reservation]:
        """Yield what to reserve beyond what is held. Some members come later, at their `starts`."""
        first = self._question.start
        days = {first, *starts.values(), *(r.end + DAY for r in self._given.held if r.end)}
        bought_cu = 0
        for day in sorted(each for each in days if first <= each < first + _YEAR):
            there = {name: setup for name, setup in setups.items() if starts.get(name, day) <= day}
            covered_cu = self._given.reserved_on(day) + bought_cu
            if (cu := self._worth_reserving(self._hourly(there)) - covered_cu) > 0:
                bought_cu += cu
                end = date(day.year + 1, day.month, 1) + (day.day - 2) * DAY
                yield Reservation(cu, self.region, start=day, end=end)


def pools_of(judges: Sequence[Judge]) -> tuple[list[Pool], list[Reservation]]:
    """Return a pool for each region that has a capacity, and all that is held, with its region."""
    question = judges[0].question
    held = question.prices.held
    sizes = [sku.cu if (sku := question.todays_sku(judge.name)) else 0 for judge in judges]
    regions = [prices.region_key(judge.region) for judge in judges]
    keys, held_keys = billing.pooled_regions(regions, sizes, question.prices)
    # "West Europe" reads better than the bill's "westeurope".
    spelled = sorted([r.region for r in held] + [j.region for j in judges], key=str, reverse=True)
    shown = {prices.region_key(each): each for each in spelled}
    placed = [replace(each, region=shown[key]) for each, key in zip(held, held_keys, strict=True)]
    members = {k: [j for j, own in zip(judges, keys, strict=True) if own == k] for k in keys}
    return [Pool(shown[key], own, placed) for key, own in members.items()], placed
