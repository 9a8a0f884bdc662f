"""What an operation's name says about it: its kind, its experience and the rules it escapes.

Source: Microsoft Learn's pages on Fabric operations, surge protection and on-demand billing
meters, November 2026. Names are matched by pattern, because Microsoft adds variants often.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from fabcore.errors import InputError, suggestion

Kind = Literal["interactive", "background"]
_I: Kind = "interactive"
_B: Kind = "background"

POWER_BI = "Power BI"
SPARK = "Spark"
WAREHOUSE = "Data Warehouse"
ONELAKE = "OneLake"
DATA_FACTORY = "Data Factory"
REAL_TIME = "Real-Time Intelligence"

# The on-demand multiplier of an experience's operations, unless their own row gives another.
MULTIPLIERS = {
    POWER_BI: 3.0,
    SPARK: 1.0,
    WAREHOUSE: 1.3,
    ONELAKE: 1.0,
    DATA_FACTORY: 1.0,
    REAL_TIME: 3.0,
    "Databases": 2.0,
    "API for GraphQL": 2.0,
    "User Data Functions": 2.0,
    "Copilot": 1.0,
    "Data agent": 1.0,
    "ML Model Endpoint": 1.0,
    "Project Osmos": 1.0,
    "VNet Data Gateway": 1.5,
    "Fabric IQ": 3.0,
}


class _Row(NamedTuple):
    operation: str
    item_kind: str | None
    experience: str
    kind: Kind | None
    multiplier: float | None = None


# Patterns see lower-case letters and digits only. The first row whose operation matches wins,
# then the first whose item kind does. A kind of None means that the name is used for both.
_ROWS = (
    _Row("^onelake", None, ONELAKE, _B),
    _Row("^aifunctions$", None, "Copilot", None),
    _Row("^copilot|^aiservices", None, "Copilot", _B),
    _Row("^aiquery", "dataagent|aiskill", "Data agent", _B),
    _Row(
        "^dataflows?gen2|^highscaledataflow", "dataflowfabric|dataflowgen2", DATA_FACTORY, _B, 1.2
    ),
    _Row("airflow|^dataworkflow", "airflow|dataworkflow", DATA_FACTORY, _B, 1.5),
    _Row("dbtjob", None, DATA_FACTORY, _B, 1.3),
    _Row("^datamovement|^activityrun", "pipeline|copyjob", DATA_FACTORY, _B),
    _Row("^vnetdatagatewayuptime", "vnet", "VNet Data Gateway", _B),
    _Row("^allocatedsqlstorage", None, "Databases", _B),
    _Row("^sql(usage|uptime)|^cosmosdb", "sqldb|sqldatabase|cosmos", "Databases", _I),
    _Row("^warehouse|^sqlendpoint", "warehouse|sqlendpoint", WAREHOUSE, _B),
    _Row("^graphql", "graphql", "API for GraphQL", _I),
    _Row("^userdatafunctionsstaticstorage", None, "User Data Functions", _B, 1.0),
    _Row("^userdatafunctions", "userdatafunction|functionset", "User Data Functions", _I),
    _Row("^modelendpoint", None, "ML Model Endpoint", _B),
    _Row("^projectosmos", None, "Project Osmos", _B),
    _Row("^ontologyai", None, "Fabric IQ", _B, 1.0),
    _Row("^graph|^ontology", "^graph|ontology", "Fabric IQ", _B),
    _Row("^eventhouse|^kustouptime", "eventhouse|kusto|kql", REAL_TIME, _B, 1.36),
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
        "^artificialintelligence|^aifunctionevaluation|^dataflowdirectquery|^interactivequery"
        "|^webmodeling|^xmlaread|^powerbiscripting",
        None,
        POWER_BI,
        _I,
    ),
    _Row(
        "^backgroundquery|^dataflowrefresh|^(semanticmodel|dataset).*refresh|^xmlawrite"
        "|^fullreportemail|^publicapiexport|^subscriptionexport",
        None,
        POWER_BI,
        _B,
    ),
    _Row("^render$", "dataset|semanticmodel|report|scorecard|^dataflow$", POWER_BI, None),
)
# "Query" is a semantic model's unless the item says otherwise.
_QUERY = _Row("^query$", None, POWER_BI, _I)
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
    "kusto": REAL_TIME,
    "es": REAL_TIME,
    "sqldatabase": "Databases",
    "cosmosdb": "Databases",
    "graphql": "API for GraphQL",
}
# Labels that name a part of an experience, and so say as much as an item kind does.
_PARTS = "eventstream|eventhouse|activator|airflow|dataflowgen2|pipeline"
_WORKSPACE_LIMIT_EXEMPT_ITEMS = (
    "^dataflow(gen1)?$|paginated|^rdl|scorecard|^graph(?!ql)|activator|reflex"
)


@dataclass(frozen=True)
class Traits:
    """How the rules treat the operations of one name."""

    experience: str | None
    kind: Kind | None
    on_demand_multiplier: float | None
    never_delayed: bool
    never_throttled: bool
    surge_exempt: bool
    workspace_limit_exempt: bool


def _squash(text: str | None) -> str:
    return re.sub("[^a-z0-9]", "", (text or "").lower())


_EXPERIENCES = _ALIASES | {_squash(name): name for name in MULTIPLIERS}


def _row_of(operation: str, item_kind: str) -> _Row | None:
    by_name = next((row for row in _ROWS if re.search(row.operation, operation)), None)
    by_item = next(
        (row for row in _ROWS if row.item_kind and re.search(row.item_kind, item_kind)), None
    )
    if by_name is None and operation == "query" and (by_item is None or by_item.kind is None):
        return _QUERY
    return by_name or by_item


@lru_cache(maxsize=4096)
def traits(
    operation: str | None = None, item_kind: str | None = None, experience: str | None = None
) -> Traits:
    """Classify an operation. An experience that the telemetry records wins over the name.

    >>> traits("Query", "Dataset").kind, traits("Query", "GraphQL").experience
    ('interactive', 'API for GraphQL')
    """
    name, item, label = _squash(operation), _squash(item_kind), _squash(experience)
    if re.search(_PARTS, label):
        item = label
    row = _row_of(name, item)
    found = _EXPERIENCES.get(label) or (row.experience if row else None)
    if row and row.experience != found:
        row = None
    return Traits(
        experience=found,
        kind=row.kind if row else None,
        on_demand_multiplier=(row.multiplier if row else None) or MULTIPLIERS.get(found or ""),
        never_delayed=found == REAL_TIME,
        never_throttled=found == REAL_TIME and "eventstream" in name + item,
        surge_exempt=found == ONELAKE,
        workspace_limit_exempt=bool(
            re.search(_WORKSPACE_LIMIT_EXEMPT_ITEMS, item)
            or (name == "dataflowrefresh" and not item)
            or name.startswith("ruleuptime")
        ),
    )


def experience_named(name: str, key: str) -> str:
    """Return the usual spelling of an experience that a user typed under `key`."""
    found = _EXPERIENCES.get(_squash(name))
    if found is None:
        whole = traits(experience=name).experience
        hint = f' It moves only with all of "{whole}".' if whole else suggestion(name, MULTIPLIERS)
        raise InputError(f'{key}: got "{name}"; use one of {", ".join(MULTIPLIERS)}.{hint}')
    return found


EXPERIENCES = tuple(MULTIPLIERS)
