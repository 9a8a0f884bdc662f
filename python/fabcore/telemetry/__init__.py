"""Reading: `tables` turns files into cells, `formats` gives them meaning, `merging` joins them."""

from fabcore.telemetry.address_space import share_one_heap_if_capped
from fabcore.telemetry.reading import load, read
from fabcore.telemetry.telemetry import Telemetry

__all__ = ["Telemetry", "load", "read"]

# Before the first table starts polars' threads.
share_one_heap_if_capped()
