"""Jobs for tests, with times in seconds from one midnight."""

import random
from datetime import datetime, timedelta, timezone

import polars as pl

T0 = datetime(2026, 3, 2, tzinfo=timezone.utc)
DAY = 86_400
ORIGINS = ("interactive", "api", "lakehouse", "pipeline", "scheduler", "job_definition")


def at(seconds):
    return T0 + timedelta(seconds=seconds)


def job(second=0, duration=600, origin="pipeline", size=8, nodes=1, least=None, **names):
    return {
        "submitted": at(second),
        "duration_seconds": float(duration),
        "origin": origin,
        "node_vcores": size,
        "min_nodes": nodes if least is None else least,
        "nodes": nodes,
        **names,
    }


def table(*jobs):
    return pl.DataFrame(jobs, infer_schema_length=None)


def seconds(result, column):
    return [None if time is None else (time - T0).total_seconds() for time in result[column]]


def random_jobs(seed, count=50):
    """Coarse times, so that events often share an instant, and some jobs that outlast a day."""
    draw = random.Random(seed)
    spread = draw.choice([5, 40, 400, 6000])
    jobs = []
    for _ in range(count):
        nodes = draw.choice([1, 1, 2, 3, 5, 8, 30])
        duration = draw.choice([0, 7.5, 30, 60, 90, 300, 1200, draw.choice([600, DAY, 2 * DAY])])
        size = draw.choice([4, 4, 8, 8, 8, 16, 32, 64])
        least = draw.choice([1, 1, draw.randint(1, nodes)])
        jobs.append(
            job(30 * draw.randrange(spread), duration, draw.choice(ORIGINS), size, nodes, least)
        )
    return table(*jobs)
