"""What a caller can say about files that the files do not say themselves."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta, tzinfo
from functools import cache
from zoneinfo import available_timezones

from fabcore.errors import InputError, suggestion

DATE_ORDERS = ("dmy", "mdy", "ymd")
DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_OFFSET = re.compile(r"(?:utc|gmt)?\s*([+-]?)(\d{1,2})(?::?([0-5]\d)|([.,]\d+))?", re.IGNORECASE)

Zone = str | timedelta


@dataclass(frozen=True)
class Options:
    """`zone` is a zone's name or a fixed offset. None, anywhere, leaves it to the file."""

    zone: Zone | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: str | None = None
    decimal: str | None = None
    # Whether a header in `columns` that no source has is an error.
    columns_must_exist: bool = True

    @classmethod
    def parse(
        cls,
        timezone: str | float | tzinfo | None = None,
        columns: Mapping[str, str] | None = None,
        date_order: str | None = None,
        decimal: str | None = None,
    ) -> "Options":
        """Check the options as a user gave them."""
        if date_order is not None and date_order.lower() not in DATE_ORDERS:
            raise InputError(f'date_order: got "{date_order}"; use "dmy", "mdy" or "ymd"')
        if decimal is not None and decimal.lower() not in DECIMAL_MARKS:
            raise InputError(f'decimal: got "{decimal}"; use "point" or "comma"')
        return cls(
            None if timezone is None else _zone(str(timezone).strip().replace("−", "-")),
            dict(columns or {}),
            date_order and date_order.lower(),
            decimal and DECIMAL_MARKS[decimal.lower()],
        )


@cache
def _zone(text: str) -> Zone | None:
    if text.lower() in ("utc", "z", "gmt"):
        return None
    if match := _OFFSET.fullmatch(text):
        sign, hours, minutes, fraction = match.groups()
        size = float(hours + (fraction or "").replace(",", ".")) + int(minutes or 0) / 60
        # "5.30" is someone's half past five, not 5 h 18 min.
        if size <= 14 and size * 4 == round(size * 4):
            return timedelta(hours=-size if sign == "-" else size) or None
    names = {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}
    if text.lower() in names:
        return names[text.lower()]
    raise InputError(
        f'got "{text}"; use a zone such as Europe/Madrid, or an offset from UTC such'
        f" as +05:30 or -8.{suggestion(text, names.values())}",
        parameter="timezone",
    )
