"""How one kind of demand is moving: its growth, a lasting change of level, and the doubt in both.

All of it is in logarithms, where 0.1 is about 10%.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fabcore._util import Floats

MONTH_DAYS = 730 / 24
# What tenants do before their data says otherwise: grow a little, and now and then a lot.
_USUAL_GROWTH, _USUAL_SPREAD, _FAT_TAILS = 0.015 / MONTH_DAYS, 0.04 / MONTH_DAYS, 3
_GROWTHS = np.linspace(-1, 1, 2001) / MONTH_DAYS
# Busy days come in runs, so a week says less than seven independent days would.
_RUNS = 1.3
_LEAST_NOISE, _UNKNOWN_NOISE = 0.02, 0.2
# What a model must explain, in squared noise, before a steep trend or a step is believed.
_STEEP_PRICE, _STEP_PRICE, _LEAST_STEP = 6, 14, 0.15
_LEAST_DAYS_OF_A_LEVEL = 3


class Trend(NamedTuple):
    """`growths` holds the percentiles of the growth per day.

    Per day of the history, `steps` is what lifts it to the latest level, and `surprises` is how far
    it lay above the fit.
    """

    growths: Floats
    noise: float
    steps: Floats
    surprises: Floats


class _Fit(NamedTuple):
    slope: float
    step: float
    residuals: Floats
    misfit: float


def _fit(
    logs: Floats,
    days: Floats,
    groups: NDArray[np.intp],
    weights: Floats,
    stiffness: float,
    after: NDArray[np.bool_],
) -> _Fit:
    def centred(values: Floats) -> Floats:
        means = np.bincount(groups, weights * values) / np.bincount(groups, weights).clip(1e-12)
        found: Floats = values - means[groups]
        return found

    terms = np.column_stack([centred(days), centred(after.astype(np.float64))])
    normal = terms.T @ (weights[:, None] * terms) + np.diag([stiffness + 1e-9, 1e-9])
    slope, step = np.linalg.solve(normal, terms.T @ (weights * centred(logs)))
    residuals = centred(logs) - terms @ (slope, step)
    return _Fit(slope, step, residuals, weights @ residuals**2 + stiffness * slope**2)


def trend_of(cu_seconds: Floats, days: Floats, groups: NDArray[np.intp]) -> Trend:
    """Return the trend of daily totals. Days of one of the `groups` are alike but for the trend."""
    usual = np.array([np.median(cu_seconds[groups == group]) for group in groups])
    # A quiet weekend's ups and downs say little.
    trust = np.minimum(2 * usual / max(usual.max(), 1e-9), 1) * (cu_seconds > 0)
    logs, never = np.log(cu_seconds.clip(1e-9)), np.zeros(len(days), np.bool_)
    freedom = trust.sum() - sum(trust[groups == group].max() for group in set(groups)) - 1
    splits = [
        days >= day
        for day in days[_LEAST_DAYS_OF_A_LEVEL + 1 :]
        if trust[days >= day].sum() >= _LEAST_DAYS_OF_A_LEVEL
    ]
    weights, noise, after, fit = (
        trust,
        _UNKNOWN_NOISE,
        never,
        _fit(logs, days, groups, trust, 1e9, never),
    )
    for _ in range(3 if freedom >= 2 else 0):
        stiffness = (noise / (2 * _USUAL_SPREAD)) ** 2
        models = [
            (stiffness, never, 0),
            (0, never, _STEEP_PRICE),
            *((stiffness, split, _STEP_PRICE) for split in splits),
        ]
        fits = [(_fit(logs, days, groups, weights, *model[:2]), *model[1:]) for model in models]
        plausible = (each for each in fits if each[1] is never or abs(each[0].step) > _LEAST_STEP)
        _, after, _ = min(plausible, key=lambda each: each[0].misfit / noise**2 + each[2])
        fit = _fit(logs, days, groups, weights, 0, after)
        misses = np.abs(fit.residuals) * np.sqrt(trust)
        typical = 1.48 * np.median(misses[trust > 0.5]) * np.sqrt(trust.sum() / freedom)
        # Spikes and month ends stay in their days, and must not bend the line.
        weights = trust / (1 + (misses / max(2 * typical, _LEAST_NOISE)) ** 4)
        noise = max(
            float(np.sqrt(weights @ fit.residuals**2 / (freedom * weights.sum() / trust.sum()))),
            _LEAST_NOISE,
        )
    belief = (1 + ((_GROWTHS - _USUAL_GROWTH) / _USUAL_SPREAD) ** 2 / _FAT_TAILS) ** (
        -(_FAT_TAILS + 1) / 2
    )
    if freedom >= 2:
        # What the days alone leave unexplained says how well they pin a slope down.
        leverage = (
            weights @ _fit(days, np.zeros(len(days)), groups, weights, 0, after).residuals ** 2
        )
        squares = (_GROWTHS - fit.slope) ** 2 * leverage / (_RUNS * noise) ** 2
        belief = np.log(belief) - (freedom + 1) / 2 * np.log1p(squares / freedom)
        belief = np.exp(belief - belief.max())
    growths = np.interp(
        (np.arange(100) + 0.5) / 100, (np.cumsum(belief) - belief / 2) / belief.sum(), _GROWTHS
    )
    if after.any():
        fit = _fit(logs - np.median(growths) * days, np.zeros(len(days)), groups, weights, 0, after)
    return Trend(
        growths, noise, fit.step * ~after * after.any(), np.where(trust > 0, fit.residuals, 0)
    )
