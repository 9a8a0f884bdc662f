"""Copy the Capacity Metrics app's history into a folder that `fabcore.read` takes."""

from fabcore.collecting.account import Collection, SuspectDataWarning, TenantCollection
from fabcore.collecting.run import collect, collect_tenant
from fabcore.collecting.service import API_URL
