"""What is at risk, and what got slower?"""

from fabcore.analysis.health.rating import Health, health_of
