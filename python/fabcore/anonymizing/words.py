"""The words that Fabric's own labels are made of. A label with any other may be a user's text."""

import re

_WORDS = """
    1 2 accelerated activator active activity agent agents ai airflow allocated analytics anomaly
    apache api application artificial as autonomous background bcdr bi blocked builder canceled
    cancelled capacity code cold compute connector cool copilot copy core cosmos dashboard data
    database databases dataflow dataflows datamart dataset db dbt definition delayed deleted demand
    detection detector development di digital direct dms email endpoint engineering environment es
    evaluation event eventhouse eventstream execution experiment export fabric factory failed
    failure for full function functions gateway gb gen graph hc high hot hour in ingestion
    intelligence interactive invalid investigation iq iterative job jupyter kql kusto lake
    lakehouse limit listener livy llm load map materialized mirrored mirroring ml model modeling
    models movement native net notebook on one onelake ontology operation operations osmos other
    overloaded paginated paused per pipeline plugin portal power processor progress project
    protection proxy public ql queries query queryset rdl read real reasoning redirect reflex
    refresh rejected render report rti rule run scale scheduled science scorecard scripting
    semantic services session shortcut skill snapshot spark sql static stopped storage stream
    subscription succeeded success surge suspended synapse table test time traffic transform
    transformations twin up uptime usage user v via view visual vs warehouse web workspace write
    xmla
"""
_REGION_WORDS = """
    2 3 africa arabia asia australia austria belgium brazil canada central chile china denmark
    east europe france germany india indonesia israel italy japan korea malaysia mexico new north
    norway poland qatar saudi south spain sweden switzerland taiwan uae uk us west zealand
"""
_KNOWN = frozenset(_WORDS.split())
_REGION = re.compile(f"( ?({'|'.join(_REGION_WORDS.split())})){{1,4}}", re.IGNORECASE | re.ASCII)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^ ()-]")


def is_fabrics(label: str) -> bool:
    """Return whether a label has only Fabric's words.

    >>> is_fabrics("KustoUpTime"), is_fabrics("Notebook run for Payroll"), is_fabrics("Query 給与")
    (True, False, False)
    """
    return all(word.lower() in _KNOWN for word in _WORD.findall(label))


def is_region(name: str) -> bool:
    return bool(_REGION.fullmatch(name))


def is_sku(name: str) -> bool:
    return bool(re.fullmatch(r"(F|FT|FTL|P|PP|A|EM|DCT|TRIAL)[0-9]{0,4}", name.upper()))
