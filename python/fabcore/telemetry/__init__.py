"""Reading: `tables` turns files into cells, `formats` gives them meaning, `merging` joins them."""

from fabcore.telemetry.reading import load, read
from fabcore.telemetry.telemetry import Telemetry

__all__ = ["Telemetry", "load", "read"]
