"""What an operation's name says about it: its kind, experience, billing and exemptions.

Source: Microsoft Learn's pages on Fabric operations, surge protection and on-demand billing
meters, November 2026. Names are matched by pattern, because Microsoft adds variants often.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from fabcore.errors import bad_value, suggestion

Kind = Literal["interactive", "background"]
_I: Kind = "interactive"
_B: Kind = "background"

POWER_BI = "Power BI"
SPARK = "Spark"
WAREHOUSE = "Data Warehouse"
ONELAKE = "OneLake"
DATA_FACTORY = "Data Factory"
REAL_TIME = "Real-Time Intelligence"

SEMANTIC_MODELS = "Power BI Semantic Models"
VNET_GATEWAY = "VNet data gateway"
_AI = "AI data transform"
_APPS = "Application Development"
_CORE = "Power BI Core Services"
_COSMOS = "Cosmos DB database"
_EVENTHOUSE = "Real-Time Intelligence - Eventhouse"
_SQL = "SQL Database"

# What an admin can move to on-demand billing, each with its usual experience and multiplier.
_CATEGORIES = {
    SPARK: (SPARK, 1.0),
    SEMANTIC_MODELS: (POWER_BI, 3.0),
    _CORE: (POWER_BI, 3.0),
    WAREHOUSE: (WAREHOUSE, 1.3),
    ONELAKE: (ONELAKE, 1.0),
    DATA_FACTORY: (DATA_FACTORY, 1.0),
    REAL_TIME: (REAL_TIME, 3.0),
    _EVENTHOUSE: (REAL_TIME, 1.36),
    _SQL: ("Databases", 2.0),
    _COSMOS: ("Databases", 2.0),
    _APPS: ("API for GraphQL", 2.0),
    "Copilot": ("Copilot", 1.0),
    "Data agents": ("Data agent", 1.0),
    "Data Science": ("ML Model Endpoint", 1.0),
    _AI: ("Project Osmos", 1.0),
    VNET_GATEWAY: ("VNet Data Gateway", 1.5),
    "Mirroring": ("Mirroring", 1.0),
    "Fabric IQ": ("Fabric IQ", 3.0),
}
CATEGORIES = tuple(_CATEGORIES)
# The categories that an experience's work is billed in, the usual one first.
_BILLED_IN = {
    experience: tuple(name for name, (own, _) in _CATEGORIES.items() if own == experience)
    for experience, _ in _CATEGORIES.values()
} | {"User Data Functions": (_APPS,)}


class _Row(NamedTuple):
    """`multiplier` and `experience` are given where they are not the category's usual ones."""

    operation: str
    item_kind: str | None
    category: str
    kind: Kind | None
    multiplier: float | None = None
    experience: str | None = None


# Patterns see lower-case letters and digits only. The first row whose operation matches wins,
# then the first whose item kind does. A kind of None means that the name does not tell.
_ROWS = (
    _Row("^onelake", None, ONELAKE, _B),
    _Row("^aifunctions$", None, _AI, None, experience="Copilot"),
    _Row("^aiservices", None, _AI, _B, experience="Copilot"),
    _Row("^projectosmos", None, _AI, _B),
    _Row("^copilot", None, "Copilot", _B),
    _Row("^aiquery", "dataagent|aiskill", "Data agents", _B),
    _Row(
        "^dataflows?gen2|^highscaledataflow", "dataflowfabric|dataflowgen2", DATA_FACTORY, _B, 1.2
    ),
    _Row("^dataflowrefresh", None, DATA_FACTORY, _B, 3.0, POWER_BI),
    _Row("^dataflowdirectquery", None, DATA_FACTORY, _I, 3.0, POWER_BI),
    _Row("^dataflowgen1", "^dataflow(gen1)?$", DATA_FACTORY, None, 3.0, POWER_BI),
    _Row("airflow|^dataworkflow", "airflow|dataworkflow", DATA_FACTORY, _B, 1.5),
    _Row("dbtjob", None, DATA_FACTORY, _B, 1.3),
    _Row("^datamovement|^activityrun|^sqlserverintegration", "pipeline|copyjob", DATA_FACTORY, _B),
    _Row("^vnetdatagatewayuptime", "vnet", VNET_GATEWAY, _B),
    _Row("^mirror", None, "Mirroring", _B),
    _Row("^allocatedsqlstorage", None, _SQL, _B),
    _Row("^sql(usage|uptime)", "sqldb|sqldatabase", _SQL, _I),
    _Row("^cosmosdb|^capacityusage$", "cosmos", _COSMOS, _I),
    _Row("^warehouse|^sqlendpoint", "warehouse|sqlendpoint", WAREHOUSE, _B),
    _Row("^graphql", "graphql", _APPS, _I),
    _Row("^userdatafunctionsstaticstorage", None, _APPS, _B, 1.0, "User Data Functions"),
    _Row(
        "^userdatafunctions", "userdatafunction|functionset", _APPS, _I, None, "User Data Functions"
    ),
    _Row("^modelendpoint", None, "Data Science", _B),
    _Row("^ontologyai", None, "Fabric IQ", _B, 1.0),
    _Row("^graph|^ontology|^backgroundjob$", "^graph|ontology", "Fabric IQ", _B),
    _Row("^(planner|stakeholder|viewer)session", None, "Fabric IQ", None),
    _Row("^eventhouse|^kustouptime", "eventhouse|kusto|kql", _EVENTHOUSE, _B),
    _Row("^operationsagent|^investigationagent", None, REAL_TIME, _B, 1.0),
    _Row(
        "^event|^anomalydetect|^digitaltwin|^ruleuptime|^map",
        "eventstream|activator|reflex",
        REAL_TIME,
        _B,
    ),
    _Row(
        "notebook|^sparkjob|^lakehouse|^materializedlakeview|^shortcuttransformations|livy",
        "notebook|sparkjob",
        SPARK,
        _B,
    ),
    _Row(
        "^artificialintelligence|^aifunctionevaluation|^interactivequery|^webmodeling|^xmlaread",
        None,
        SEMANTIC_MODELS,
        _I,
    ),
    _Row(
        "^backgroundquery|^(semanticmodel|dataset).*refresh|^xmlawrite", None, SEMANTIC_MODELS, _B
    ),
    _Row("^vnetdatagateway$", "dataset|semanticmodel", SEMANTIC_MODELS, None),
    _Row("^powerbiscripting|^interactiveexport", None, _CORE, _I),
    _Row("^fullreportemail|^publicapiexport|^subscriptionexport", None, _CORE, _B),
    _Row("^render$|^processparameter", "report|scorecard", _CORE, None),
)
# "Query" is a semantic model's unless the item says otherwise.
_QUERY = _Row("^query$", None, SEMANTIC_MODELS, _I)
_ALIASES = {
    "warehouse": WAREHOUSE,
    "dms": WAREHOUSE,
    "as": POWER_BI,
    "sparkcore": SPARK,
    "apachespark": SPARK,
    "dataengineering": SPARK,
    "lake": ONELAKE,
    "di": DATA_FACTORY,
    "rti": REAL_TIME,
    "kusto": _EVENTHOUSE,
    "eventhouse": _EVENTHOUSE,
    "es": REAL_TIME,
    "cosmosdb": _COSMOS,
    "graphql": "API for GraphQL",
}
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
_LABELS = _ALIASES | {_squash(name): name for name in (*_BILLED_IN, *CATEGORIES)}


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
    found = _experience(source) if source else None
    priced_as = row.category if row else category
    return Traits(
        experience=found,
        category=category,
        kind=row.kind if row else None,
        on_demand_multiplier=(row and row.multiplier)
        or (_CATEGORIES[priced_as][1] if priced_as else None),
        never_delayed=found == REAL_TIME,
        never_throttled=found == REAL_TIME and "eventstream" in name + item,
        surge_exempt=found == ONELAKE,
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
    if found := _LABELS.get(_squash(name)):
        return _billed_in(found)
    whole = traits(experience=name).category
    hint = f' It moves only with all of "{whole}".' if whole else suggestion(name, CATEGORIES)
    raise bad_value(key, name, f"use one of {', '.join(CATEGORIES)}.{hint}")
