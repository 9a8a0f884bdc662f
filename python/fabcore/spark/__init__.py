"""Admission of Spark jobs: which start, which queue, and which get HTTP 430."""

from fabcore.spark.admission import admit
from fabcore.spark.demand import exceeds_burst, peak_vcores, peaks_of
from fabcore.spark.jobs import COLUMNS, CONTRACT, Jobs, open_jobs, read_jobs
from fabcore.spark.limits import CU_PER_VCORE, MAX_NODES, Limits
from fabcore.spark.pools import Pool
from fabcore.spark.simulation import Simulation, simulate

__all__ = [
    "Jobs",
    "Limits",
    "Pool",
    "Simulation",
    "admit",
    "exceeds_burst",
    "peak_vcores",
    "read_jobs",
    "simulate",
]
