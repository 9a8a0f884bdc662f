"""What happens, and what does it cost?"""

from fabcore.analysis.replay import tables
from fabcore.analysis.replay.sentences import replay_answer, setup_name
from fabcore.analysis.replay.tables import period, replay_tables
