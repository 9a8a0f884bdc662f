"""What is at risk, and what got slower?"""

from fabcore.analysis.health.answer import ORDERS, Health, health_of
