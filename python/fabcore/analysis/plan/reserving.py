"""What capacities cost for being there, and the reservations that pay, region by region."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta, timezone
from functools import lru_cache

import msgspec
import numpy as np

from fabcore import billing, prices
from fabcore._util import Floats
from fabcore.dates import days_span_micros
from fabcore.futures import Demand
from fabcore.scenario import Prices, Reservation, Scenario, Schedule, capacity_states, region_key

_YEAR = timedelta(days=365)
_DAY = timedelta(days=1)
_MID_MONTHS = (np.arange(12) + 0.5) * _YEAR.days / 12
# A quarter holds every weekly and monthly schedule.
_SAMPLE = timedelta(days=90)
_LEVELS = 100
Setups = Mapping[str, Scenario]


@lru_cache(maxsize=512)
def _hourly_cu(sku: str, schedule: tuple[Schedule, ...], start: date) -> Floats:
    span = days_span_micros(start, start + _SAMPLE, timezone.utc)
    return billing.hourly_cu(capacity_states(Scenario(sku, schedule=schedule), span), span)


def shrinkage_of(demands: Sequence[Demand], seed: int) -> dict[float, float]:
    """Return for each factor by which SKUs may be halved within a year its share of that year."""
    if not demands:
        return {1.0: 1.0}
    sizes = [each.days.cu_seconds.mean() + 1e-9 for each in demands]
    levels = np.average([each.levels(_LEVELS, seed, _MID_MONTHS) for each in demands], 0, sizes)
    # The SKUs are sized for the first quarter, which may hold a project that then ends.
    levels /= max(np.median(levels[:, :3], axis=0).max(), 1)
    halvings = np.rint(np.log2(levels.clip(1 / 8, 1)))
    factors, months = np.unique(2**halvings, return_counts=True)
    return dict(zip(factors.tolist(), (months / months.sum()).tolist(), strict=True))


class Pool:
    """The capacities of one region, which share its reservations, over the year from `start`.

    `cu_hour_prices` has every member. Only the `reservable` ones count towards a purchase.
    """

    def __init__(
        self,
        region: str | None,
        given: Prices,
        start: date,
        cu_hour_prices: Mapping[str, float],
        reservable: Sequence[str],
        shrinkage: Mapping[float, float],
    ) -> None:
        self.region = region
        self.members = list(cu_hour_prices)
        self._start = start
        self._prices = cu_hour_prices
        self._reservable = reservable
        self._shrinkage = shrinkage
        self._paid_share = 1 - given.reservation_discount_pct / 100
        self._given = given
        own = [each for each in given.held if region_key(each.region) == region_key(region)]
        lapses = {each.end + _DAY for each in own if each.end and start <= each.end}
        self._turns = {start, *lapses}
        held = [given.reserved_on(start + n * _DAY, region) for n in range(_YEAR.days)]
        self._held_cu, days = np.unique(held, return_counts=True)
        self._held_shares = days / _YEAR.days

    def _hourly(self, setups: Setups, names: Sequence[str]) -> dict[str, Floats]:
        chosen = {name: setups[name] for name in names if name in setups}
        return {name: _hourly_cu(s.sku, s.schedule, self._start) for name, s in chosen.items()}

    def _worth_reserving(self, setups: Setups) -> int:
        """Return the most CU that are in use for more of the year than a reservation costs.

        This is the newsvendor rule, over the hours of the schedules and the futures' sizes.
        """
        if not (hourly := self._hourly(setups, self._reservable)):
            return 0
        cu, hours = np.unique(np.sum([*hourly.values()], axis=0), return_counts=True)
        uses = np.outer(list(self._shrinkage), cu).ravel()
        shares = np.outer(list(self._shrinkage.values()), hours / hours.sum()).ravel()
        order = np.argsort(-uses)
        paying = uses[order][np.cumsum(shares[order]) > self._paid_share]
        return int(paying[0] + 1e-6) if paying.size else 0

    def monthly_cost(self, setups: Setups) -> float:
        """Return the mean month of the year for the members that have a setup."""
        hourly = self._hourly(setups, self.members)
        cu = np.sum([np.zeros(_SAMPLE.days * 24 + 24), *hourly.values()], axis=0)
        sizes = [hourly[name].mean() + 1e-9 if name in hourly else 1e-12 for name in self.members]
        price = np.average(list(self._prices.values()), weights=sizes)
        reserved = np.maximum(self._held_cu, self._worth_reserving(setups))
        paid_cu = reserved * self._paid_share + (cu - reserved[:, None]).clip(0).mean(axis=1)
        return float(paid_cu @ self._held_shares * price * prices.HOURS_PER_MONTH)

    def yearly_cost(self, cu: int) -> float:
        return cu * max(self._prices.values()) * self._paid_share * 24 * _YEAR.days

    def purchases(self, setups: Setups, starts: Mapping[str, date]) -> Iterator[Reservation]:
        """Yield what to reserve beyond what is held. Some members come later, at their `starts`."""
        bought_cu = 0
        days = self._turns | {starts[name] for name in self.members if name in starts}
        for day in sorted(each for each in days if each < self._start + _YEAR):
            there = {name: setup for name, setup in setups.items() if starts.get(name, day) <= day}
            covered_cu = self._given.reserved_on(day, self.region) + bought_cu
            if (cu := self._worth_reserving(there) - covered_cu) > 0:
                bought_cu += cu
                yield Reservation(cu, self.region, start=day, end=day + _YEAR - _DAY)


def by_region(
    regions: Mapping[str, str | None], sizes_cu: Mapping[str, int], given: Prices
) -> tuple[dict[str | None, list[str]], Prices]:
    """Return the capacities of each region, and the prices with a region for each reservation."""
    keys, held_keys = billing.pooled_regions(
        [region_key(region) for region in regions.values()],
        [sizes_cu[name] for name in regions],
        given,
    )
    spelled = [*(each.region for each in given.held), *regions.values()]
    # "West Europe" reads better than the bill's "westeurope".
    shown = {region_key(each): each for each in sorted(spelled, key=str, reverse=True)}
    members = defaultdict(list)
    for name, key in zip(regions, keys, strict=True):
        members[shown[key]].append(name)
    held = tuple(
        msgspec.structs.replace(each, region=shown[key])
        for each, key in zip(given.held, held_keys, strict=True)
    )
    return members, msgspec.structs.replace(given, reserved_cu=0, reservations=held)
