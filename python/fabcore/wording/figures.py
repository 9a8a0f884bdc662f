"""Figures as people read them, for notes, the terminal and the report alike."""

import math
from collections.abc import Sequence
from datetime import date, datetime

from fabcore.wording.zones import as_shown, shown_zone

UNKNOWN = "n/a"
_DAY_MINUTES = 1440
_YEAR_MINUTES = 365.25 * _DAY_MINUTES
_MOST_YEARS = 1000


def counted(count: float, noun: str, plural: str | None = None) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "capacity", "capacities")
    ('1 row', '1,200 capacities')
    """
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def number(value: float | None, decimals: int = 0) -> str:
    return UNKNOWN if value is None else f"{value:,.{decimals}f}"


def percent(value: float | None, decimals: int = 0) -> str:
    return UNKNOWN if value is None else f"{value:,.{decimals}f}%"


def share(value_pct: float) -> str:
    """A whole percentage for a sentence, where something must not read as nothing.

    >>> share(41.2), share(0.4), share(0)
    ('41%', 'under 1%', '0%')
    """
    return "under 1%" if 0 < value_pct <= 0.5 else percent(value_pct)


def chance(probability: float | None) -> str:
    """Return a probability in words that claim no more than 100 draws show (the rule of three).

    >>> chance(0), chance(0.25), chance(1)
    ('under 3%', '25%', 'over 97%')
    """
    if probability is None:
        return UNKNOWN
    if probability < 0.03:
        return "under 3%"
    return "over 97%" if probability > 0.97 else percent(100 * probability)


def money(amount: float | None, currency: str = "USD", decimals: int = 2) -> str:
    """Return an amount, by default to the cent.

    >>> money(1234.5), money(-3, "EUR")
    ('$1,234.50', '-3.00 EUR')
    """
    if amount is None:
        return UNKNOWN
    sign = "-" if round(amount, decimals) < 0 else ""
    figure = f"{abs(amount):,.{decimals}f}"
    return f"{sign}${figure}" if currency == "USD" else f"{sign}{figure} {currency}"


def duration(minutes: float | None) -> str:
    """A length of time in its largest sensible units.

    >>> duration(0.5), duration(15), duration(90), duration(5040)
    ('30 s', '15 min', '1 h 30 min', '3.5 days')
    """
    if minutes is None or math.isnan(minutes):
        return UNKNOWN
    if minutes > _MOST_YEARS * _YEAR_MINUTES:
        return f"over {_MOST_YEARS:,} years"
    if minutes > 0 and round(minutes * 60) < 60:
        return f"{minutes * 60:.0f} s"
    if round(minutes, 1) < 60:
        return f"{round(minutes, 1):g} min"
    if minutes >= 10 * _YEAR_MINUTES:
        return f"{round(minutes / _YEAR_MINUTES, 1):g} years"
    if minutes >= 2 * _DAY_MINUTES:
        return f"{round(minutes / _DAY_MINUTES, 1):,g} days"
    hours, rest = divmod(round(minutes), 60)
    return f"{hours} h {rest} min" if rest else f"{hours} h"


def moment(time: datetime | None) -> str:
    """Return a time to the second, in `shown_zone`."""
    return UNKNOWN if time is None else f"{as_shown(time):%Y-%m-%d %H:%M:%S}"


def zoned(time: datetime) -> str:
    """Return a time with the name of its zone."""
    return f"{moment(time)} {shown_zone()}"


def day(time: date | None) -> str:
    """Return a date, or the one that a time has in `shown_zone`."""
    local = as_shown(time) if isinstance(time, datetime) else time
    return "" if local is None else f"{local:%Y-%m-%d}"


def heading(name: str) -> str:
    """The name of a stage, a cause or a line of the bill, for a table.

    >>> heading("interactive_delay"), heading("on_demand_limit")
    ('Interactive delay', 'On-demand limit')
    """
    return name.replace("on_demand", "on-demand").replace("_", " ").capitalize()


def listed(words: Sequence[str], most: int = 5) -> str:
    """Words as in a sentence, cut short after `most`.

    >>> listed(["a", "b", "c"]), listed(["a", "b", "c"], most=1)
    ('a, b and c', 'a and 2 more')
    """
    shown = [*words[:most], f"{len(words) - most:,} more"] if len(words) > most else list(words)
    return f"{', '.join(shown[:-1])} and {shown[-1]}" if len(shown) > 1 else "".join(shown)
