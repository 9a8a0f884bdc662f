"""Is the plan on track, and does the bill add up?"""

from fabcore.analysis.review.reviewing import Review
