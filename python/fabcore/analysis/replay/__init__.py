"""What happens, and what does it cost?"""

from fabcore.analysis.replay.sentences import replay_answer, setup_name
from fabcore.analysis.replay.tables import (
    bill_table,
    episodes_table,
    items_table,
    period,
    replay_tables,
    stages_table,
    summary_table,
)
