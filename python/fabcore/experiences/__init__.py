"""What an operation's name says about it: its kind, experience, billing and exemptions.

Names are matched by pattern, because Microsoft adds variants often. The exemptions are from
Microsoft Learn's pages on throttling and surge protection, November 2026.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from fabcore._util import packaged_rows
from fabcore.errors import bad_value, suggestion

Kind = Literal["interactive", "background"]

POWER_BI = "Power BI"
SPARK = "Spark"
WAREHOUSE = "Data Warehouse"
ONELAKE = "OneLake"
REAL_TIME = "Real-Time Intelligence"

SEMANTIC_MODELS = "Power BI Semantic Models"
VNET_GATEWAY = "VNet data gateway"
_AI = "AI data transform"

_CATEGORIES = {
    name: (experience, float(multiplier))
    for name, experience, multiplier in packaged_rows(__package__, "categories.csv")
}
CATEGORIES = tuple(_CATEGORIES)
# The categories that an experience's work is billed in, the usual one first.
_BILLED_IN = {
    experience: tuple(name for name, (own, _) in _CATEGORIES.items() if own == experience)
    for experience, _ in _CATEGORIES.values()
} | {"User Data Functions": ("Application Development",)}


class _Row(NamedTuple):
    """A row of operations.csv."""

    operation: str
    item_kind: str | None
    category: str
    kind: Kind | None
    multiplier: str | None = None
    experience: str | None = None


_ROWS = [
    _Row._make(cell or None for cell in row) for row in packaged_rows(__package__, "operations.csv")
]
# "Query" is a semantic model's unless the item says otherwise.
_QUERY = _Row("^query$", None, SEMANTIC_MODELS, "interactive")
# Labels that name a part of an experience, and so say as much as an item kind does.
_PARTS = "eventstream|activator|airflow|dataflowgen2|pipeline"
_WORKSPACE_LIMIT_EXEMPT_ITEMS = (
    "^dataflow(gen1)?$|paginated|^rdl|scorecard|^graph(?!ql)|activator|reflex"
)


@dataclass(frozen=True)
class Traits:
    """How the rules treat the operations of one name."""

    experience: str | None
    category: str | None
    kind: Kind | None
    on_demand_multiplier: float | None
    never_delayed: bool
    never_throttled: bool
    surge_exempt: bool
    workspace_limit_exempt: bool


def _squash(text: str | None) -> str:
    return re.sub("[^a-z0-9]", "", (text or "").lower())


# A label names a category, or else an experience.
_LABELS: dict[str, str] = dict(packaged_rows(__package__, "labels.csv"))
_LABELS |= {_squash(name): name for name in (*_BILLED_IN, *CATEGORIES)}


def _row_of(operation: str, item_kind: str) -> _Row | None:
    by_name = next((row for row in _ROWS if re.search(row.operation, operation)), None)
    by_item = next(
        (row for row in _ROWS if row.item_kind and re.search(row.item_kind, item_kind)), None
    )
    if by_name is None and operation == "query" and (by_item is None or by_item.kind is None):
        return _QUERY
    return by_name or by_item


def _experience(label: str) -> str:
    return _CATEGORIES[label][0] if label in _CATEGORIES else label


def _billed_in(label: str) -> tuple[str, ...]:
    return (label,) if label in _CATEGORIES else _BILLED_IN[label]


@lru_cache(maxsize=4096)
def traits(
    operation: str | None = None,
    item_kind: str | None = None,
    experience: str | None = None,
    billing_category: str | None = None,
) -> Traits:
    """Return what an operation is. A recorded experience or category wins over the name.

    >>> traits("Query", "Dataset").kind, traits("Query", "GraphQL").category
    ('interactive', 'Application Development')
    """
    name, item, label = _squash(operation), _squash(item_kind), _squash(experience)
    if re.search(_PARTS, label):
        item = label
    row, said = _row_of(name, item), _LABELS.get(label)
    billed = _billed_in(known) if (known := _LABELS.get(_squash(billing_category))) else ()
    # This category holds the AI work of several others, at their multipliers.
    if row and billed and not {row.category, _AI} & set(billed):
        row = None
    if row and said and _experience(said) not in (row.experience, _experience(row.category)):
        row = None
    own: tuple[str, ...] = (row.category,) if row else ()
    if billed and not set(own) & set(billed):
        own = billed
    category = own[0] if own else said and _billed_in(said)[0]
    source = said or (row and (row.experience or row.category)) or category
    known_as = _experience(source) if source else None
    priced_as = row.category if row else category
    return Traits(
        experience=known_as,
        category=category,
        kind=row.kind if row else None,
        on_demand_multiplier=(float(row.multiplier) if row and row.multiplier else None)
        or (_CATEGORIES[priced_as][1] if priced_as else None),
        never_delayed=known_as == REAL_TIME,
        never_throttled=known_as == REAL_TIME and "eventstream" in name + item,
        surge_exempt=known_as == ONELAKE,
        workspace_limit_exempt=bool(
            re.search(_WORKSPACE_LIMIT_EXEMPT_ITEMS, item)
            or (name == "dataflowrefresh" and not item)
            or name.startswith("ruleuptime")
        ),
    )


def categories_named(name: str, key: str) -> tuple[str, ...]:
    """Return the billing categories that a user means by a category's or an experience's name.

    >>> categories_named("databases", "key"), categories_named("Eventhouse", "key")
    (('SQL Database', 'Cosmos DB database'), ('Real-Time Intelligence - Eventhouse',))
    """
    if label := _LABELS.get(_squash(name)):
        return _billed_in(label)
    whole = traits(experience=name).category
    hint = f' It moves only with all of "{whole}".' if whole else suggestion(name, CATEGORIES)
    raise bad_value(key, name, f"use one of {', '.join(CATEGORIES)}.{hint}")
