"""Who pays?"""

from fabcore.analysis.chargeback.allocation import BY_CHOICES, Allocation, Months
from fabcore.analysis.chargeback.answer import Chargeback
from fabcore.analysis.chargeback.groups import Groups
from fabcore.analysis.chargeback.invoices import Invoice
