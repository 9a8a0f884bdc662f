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


def admit(table, sku, job_bursting=True, autoscale_cu=None, is_throttled=lambda micros: False):
    base, total, queue_limit, largest_node = SKUS[sku]
    queueing = ["pipeline", "scheduler", "job_definition"]
    one_job = total if job_bursting else base
    if autoscale_cu:
        total = one_job = 2 * autoscale_cu
        queue_limit = autoscale_cu
        queueing += ["api", "lakehouse"]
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
        moments = [job.submitted for job in jobs]
        moments += [job.submitted + 24 * 3600 * SECOND for job in queue]
        moments += [time for job in running for time in (job.started + 60 * SECOND, job.end(now))]
        before, now = now, min((time for time in moments if time > now), default=None)
        if now is None:
            return jobs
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
        while queue and queue[0].least * queue[0].size <= free():
            start(queue.pop(0))
        for job in (job for job in jobs if job.submitted == now):
            job.saw = {jobs.index(other): other.held * other.size for other in running}
            fits = job.least * job.size <= free()
            if job.least * job.size > one_job or job.size > largest_node or is_throttled(now):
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
