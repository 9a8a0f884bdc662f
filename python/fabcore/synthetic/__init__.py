"""Seeded, lifelike input to try fabcore on."""

from fabcore.synthetic.jobs import generate_jobs
from fabcore.synthetic.operations import FIRST_DAY, generate
from fabcore.synthetic.queries import generate_queries
