"""Copy the Capacity Metrics app's history into a folder that `fabcore.read` takes."""

from fabcore.collecting.account import Collection, SuspectDataWarning, TenantCollection
from fabcore.collecting.credentials import SIGN_INS
from fabcore.collecting.run import collect
from fabcore.collecting.service import API_URL
from fabcore.collecting.tenant import collect_tenant

__all__ = [
    "API_URL",
    "SIGN_INS",
    "Collection",
    "SuspectDataWarning",
    "TenantCollection",
    "collect",
    "collect_tenant",
]
