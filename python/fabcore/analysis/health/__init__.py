"""What is at risk, and what got slower?"""

from fabcore.analysis.health.rating import Health, health, state

__all__ = ["Health", "health", "state"]
