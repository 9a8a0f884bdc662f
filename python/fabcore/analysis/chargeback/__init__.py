"""Who pays?"""

from fabcore.analysis.chargeback.allocation import IDLE_CHOICES, Chargeback, Terms, chargeback_of
from fabcore.analysis.chargeback.groups import Groups
from fabcore.analysis.chargeback.invoices import Invoice
from fabcore.analysis.chargeback.periods import Month
