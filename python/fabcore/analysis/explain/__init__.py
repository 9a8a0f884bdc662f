"""Who caused it?"""

from fabcore.analysis.explain.causes import causes_at, causes_of_episodes
from fabcore.analysis.explain.explanation import Explanation, explanation_of
