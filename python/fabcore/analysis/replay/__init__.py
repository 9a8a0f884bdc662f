"""What happens, and what does it cost?"""

from fabcore.analysis.replay.sentences import replay_answer, setup_name
from fabcore.analysis.replay.tables import (
    OWN_DAYS,
    bill_table,
    episodes_table,
    items_table,
    monthly_days,
    period,
    replay_tables,
    stages_table,
    summary_table,
)
