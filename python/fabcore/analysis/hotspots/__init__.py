"""What should we fix first? Items by what fixing them is worth, and those that changed."""

from fabcore.analysis.hotspots.answer import Hotspots
from fabcore.analysis.hotspots.ranking import hotspots_of
