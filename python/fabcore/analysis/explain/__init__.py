"""Who caused it?"""

from fabcore.analysis.explain.explanation import Explanation
from fabcore.analysis.explain.moments import When, causes_at, causes_of_episodes
