"""A slow, literal model of Spark admission. It shares no code and no figures with fabcore."""

import math
from dataclasses import dataclass, field
from fractions import Fraction

from tests.spark.jobs import T0

SECOND = 1_000_000
# Base vCores, burst vCores, queue length and largest node.
SKUS = {
    "F2": (4, 20, 4, 64),
    "F8": (16, 48, 8, 64),
    "F32": (64, 192, 32, 64),
    "F64": (128, 384, 64, 64),
    "Trial": (128, 128, 0, 16),
}


@dataclass(eq=False)
class Job:
    submitted: int
    duration: int
    origin: str
    size: int
    least: int
    nodes: int
    outcome: str | None = None
    started: int | None = None
    finished: int | None = None
    held: int = 0
    done: Fraction = Fraction(0)
    # Each stretch of running as (from, to, vCores), and who held what when the job came.
    usage: list = field(default_factory=list)
    saw: dict = field(default_factory=dict)

    def end(self, now):
        """Time spent short of nodes stretches the run in proportion."""
        return now + math.ceil((self.duration - self.done) * self.nodes / self.held)


def limits(sku, job_bursting, autoscale_cu):
    base, total, queue_limit, largest_node = SKUS[sku]
    if autoscale_cu:
        return 2 * autoscale_cu, 2 * autoscale_cu, autoscale_cu, largest_node
    return total, total if job_bursting else base, queue_limit, largest_node


def admit(
    table,
    sku,
    job_bursting=True,
    autoscale_cu=None,
    is_throttled=lambda micros: False,
    resizes=(),
    pauses=(),
):
    """`resizes` are (microseconds, SKU), in order, and `pauses` (from, until) in microseconds."""
    queueing = ["pipeline", "scheduler", "job_definition"]
    if autoscale_cu:
        queueing += ["api"]
    jobs = [
        Job(round((at - T0).total_seconds() * SECOND), round(seconds * SECOND), *others)
        for at, seconds, *others in table.iter_rows()
    ]
    running, queue = [], []

    def free():
        return total - sum(job.held * job.size for job in running)

    def start(job):
        job.outcome, job.started, job.held = "ran", now, job.least
        if job.duration:
            running.append(job)
        else:
            job.finished = now

    now = -1
    while True:
        moments = [job.submitted for job in jobs] + [time for time, _ in resizes]
        moments += [until for _, until in pauses]
        moments += [job.submitted + 24 * 3600 * SECOND for job in queue]
        moments += [time for job in running for time in (job.started + 60 * SECOND, job.end(now))]
        before, now = now, min((time for time in moments if time > now), default=None)
        if now is None:
            return jobs
        current = [sku, *(name for time, name in resizes if time <= now)][-1]
        total, one_job, queue_limit, largest_node = limits(current, job_bursting, autoscale_cu)
        paused = any(since <= now < until for since, until in pauses)
        for job in list(running):
            job.done += Fraction((now - before) * job.held, job.nodes)
            job.usage.append((before, now, job.held * job.size))
            if job.done >= job.duration:
                job.finished = now
                running.remove(job)
        for job in list(queue):
            if now - job.submitted >= 24 * 3600 * SECOND:
                job.outcome = "expired"
                queue.remove(job)
        while queue and not paused and queue[0].least * queue[0].size <= min(free(), one_job):
            start(queue.pop(0))
        for job in (job for job in jobs if job.submitted == now):
            job.saw = {jobs.index(other): other.held * other.size for other in running}
            fits = job.least * job.size <= free()
            too_large = job.least * job.size > one_job or job.size > largest_node
            if too_large or paused or is_throttled(now):
                job.outcome = "refused"
            elif job.origin not in queueing:
                start(job) if fits else setattr(job, "outcome", "refused")
            elif fits and not queue:
                start(job)
            elif len(queue) < queue_limit:
                queue.append(job)
            else:
                job.outcome = "refused"
        for job in running:
            while (
                now >= job.started + 60 * SECOND
                and job.held < job.nodes
                and (job.held + 1) * job.size <= one_job
                and job.size <= free()
            ):
                job.held += 1
