"""How a file is written: what the caller says of it, and what its cells show."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import tzinfo

from fabcore.dates import zone_named
from fabcore.errors import bad_value

DATE_ORDERS = ("dmy", "mdy", "ymd")
_DECIMAL_MARKS = {"point": "point", "comma": "comma", ".": "point", ",": "comma"}


@dataclass(frozen=True)
class Options:
    """None leaves a choice to the file. As a `zone`, it is UTC."""

    zone: tzinfo | None = None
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
        """Return the options as a user gave them, after checking them."""
        if date_order is not None and date_order.lower() not in DATE_ORDERS:
            raise bad_value("date_order", date_order, 'use "dmy", "mdy" or "ymd"')
        if decimal is not None and decimal.lower() not in _DECIMAL_MARKS:
            raise bad_value("decimal", decimal, 'use "point" or "comma"')
        zone = None if timezone is None else zone_named(timezone)
        order = date_order and date_order.lower()
        mark = decimal and _DECIMAL_MARKS[decimal.lower()]
        return cls(None if zone == zone_named("UTC") else zone, dict(columns or {}), order, mark)


@dataclass
class Locale:
    """How one file writes dates and numbers, as far as its cells have shown. Options win."""

    options: Options = field(default_factory=Options)
    date_order: str | None = None
    # The marks in its dates, such as "//::M". Files that share them share an order.
    date_marks: str | None = None
    is_order_borrowed: bool = False
    decimal_by_header: dict[str, str] = field(default_factory=dict)
    saw_local_times: bool = False
    saw_no_seconds: bool = False
    saw_repeated_hour: bool = False
    # Whether other rows decided what a cell means, apart from the order of its date.
    used_other_rows: bool = False

    @classmethod
    def from_options(cls, options: Options) -> "Locale":
        return cls(options, options.date_order)
