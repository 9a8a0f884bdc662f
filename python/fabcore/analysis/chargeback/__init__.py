"""Who pays?"""

from fabcore.analysis.chargeback.allocation import Chargeback, chargeback_of
from fabcore.analysis.chargeback.periods import Month
