"""Splits daily totals into a weekly pattern, growth, a level and noise.

All of it is in natural logarithms, where 0.1 is about 10%.
"""

import numpy as np
from numpy.typing import NDArray

from fabcore._util import Floats
from fabcore.prices import HOURS_PER_MONTH

MONTH_DAYS = HOURS_PER_MONTH / 24
# A running median of 11 days follows a run of over a working week, and passes over a shorter one.
_LASTING_DAYS = 11
# Shares of the busiest weekday. The ups and downs of days below them say little about the level.
_BUSY_SHARE, _EMPTY_SHARE = 0.25, 0.03
# A typical noise of the real series, which counts as two days of data.
_USUAL_NOISE, _USUAL_NOISE_DAYS = 0.2, 2
# The prior on growth is a spike at none, and a Cauchy slab with a scale of 10% a month.
_GROWTHS = np.linspace(-1, 1, 801) / MONTH_DAYS
_SLAB = 1 / (1 + (_GROWTHS * MONTH_DAYS / 0.1) ** 2)
# The prior odds of the variance of the level's daily steps, as a multiple of the noise's.
_STEP_RATIOS = {0: 4, 0.01: 1, 0.1: 1, 1: 1, 10: 1}
# A run of days stands out from this many standard errors: the best of thousands of runs is tested.
_CLEAR_ERRORS, _LEAST_DEPARTURE = 5, np.log(1.25)


def _growth(logs: Floats, ages: Floats, freedom: int) -> float:
    """Return the median drift per day of a local level model, or 0 unless its sign is 80% sure.

    A step or a season is explained as a wandering level, so only a steady rise counts as growth.
    """
    steps = np.column_stack([np.diff(logs), np.diff(ages)])
    noise = 2 * np.eye(len(steps)) - np.eye(len(steps), k=1) - np.eye(len(steps), k=-1)
    fits = []
    for ratio in _STEP_RATIOS:
        covariance = noise + np.diag(ratio * steps[:, 1])
        (yy, xy), (_, xx) = steps.T @ np.linalg.solve(covariance, steps)
        # No day is taken to be more exact than 1%.
        misfit = yy - 2 * _GROWTHS * xy + _GROWTHS**2 * xx + len(logs) * 0.01**2
        fits.append(-(np.linalg.slogdet(covariance)[1] + freedom * np.log(misfit)) / 2)
    # Real trends of a month seldom went on, so the spike's odds are 4 then, and 1 to 4 after two.
    prior = _SLAB / _SLAB.sum() + (abs(_GROWTHS) < 1e-9) * (40 / (np.ptp(ages) + 1)) ** 4
    belief = np.cumsum(prior * ([*_STEP_RATIOS.values()] @ np.exp(fits - np.max(fits))))
    low, median, high = _GROWTHS[np.searchsorted(belief / belief[-1], (0.2, 0.5, 0.8))].round(9)
    return float(median) if low * high > 0 else 0.0


class Level:
    """`ages` are days before now, so negative. Days of one of the `groups` are alike."""

    def __init__(self, totals: Floats, ages: Floats, groups: NDArray[np.intp | np.bool_]) -> None:
        typical = np.array([np.median(totals[groups == group]) for group in groups])
        self._is_busy = is_busy = typical >= _BUSY_SHARE * typical.max()
        nearest = np.argsort(abs(ages[:, None] - ages[is_busy]), axis=1, kind="stable")

        def running_median(values: Floats, days: int) -> Floats:
            return np.array(np.median(values[is_busy][nearest[:, :days]], axis=1))

        logs = np.log(totals.clip(_EMPTY_SHARE * max(typical.max(), totals.mean()) + 1e-9))
        above = logs - running_median(logs, 7)
        pattern = np.array([np.median(above[groups == group]) for group in groups])
        logs -= pattern

        # The seasonal naive error. Its median ignores a few odd days, and is about one sigma.
        is_pair = np.isclose(ages[:, None] - ages, 7, atol=0.5) & is_busy[:, None] & is_busy
        errors = abs(logs[:, None] - logs)[is_pair]
        seen = np.median(errors) if len(errors) else 0
        self.noise = float(np.average([seen, _USUAL_NOISE], 0, [len(errors), _USUAL_NOISE_DAYS]))

        # A Hampel filter keeps spikes and month ends from bending the trend.
        middle = running_median(logs, _LASTING_DAYS)
        calm = logs.clip(middle - 3 * self.noise, middle + 3 * self.noise)[is_busy]
        self.growth = _growth(calm, ages[is_busy], len(calm) - len({*groups[is_busy]}))
        self.span_days = float(np.ptp(ages)) + 1

        self._logs = logs - self.growth * ages
        #: Each day's level with the growth since then.
        self.grown = running_median(self._logs, _LASTING_DAYS)
        excess = np.expm1(self._logs - self.grown) * np.exp(pattern - pattern.max())
        is_calm = self.noise < _USUAL_NOISE
        #: The days far above their level. In noisy load any day may be, so none counts.
        self.stands_out = is_calm & (excess > max(3 * self.noise, _LEAST_DEPARTURE))

    def departure(self, among: NDArray[np.bool_]) -> tuple[int, int, float] | None:
        """Return the first day, last day and factor of a run that clearly differs from the rest.

        This is the test of circular binary segmentation.
        """
        days = np.flatnonzero(among & self._is_busy)
        # The first working week is what the run departs from.
        firsts, ends = np.add(np.triu_indices(max(len(days) - 4, 0), 1), 5)
        if not len(firsts):
            return None
        sums = np.append(0, np.cumsum(self._logs[days] - self._logs[days].mean()))
        sizes = (ends - firsts) * (1 - (ends - firsts) / len(days))
        changes = (sums[ends] - sums[firsts]) / sizes
        best = np.argmax(abs(changes) * np.sqrt(sizes))
        least = max(_CLEAR_ERRORS * self.noise / np.sqrt(sizes[best]), _LEAST_DEPARTURE)
        departure = days[firsts[best]], days[ends[best] - 1], np.exp(changes[best])
        return departure if abs(changes[best]) > least else None
