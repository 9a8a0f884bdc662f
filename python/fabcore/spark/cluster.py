"""The event loop of admission, in whole microseconds. It knows no tables and no SKUs.

Events of one instant run in this order: jobs finish, queued jobs expire, queued jobs start, new
jobs arrive, and running jobs get further nodes.
"""

from collections import deque
from collections.abc import Sequence
from heapq import heappop, heappush
from typing import NamedTuple, Protocol

from fabcore.spark.limits import QUEUE_EXPIRY_SECONDS, SCALE_UP_SECONDS, Limits

SCALE_UP_MICROS = SCALE_UP_SECONDS * 1_000_000
EXPIRY_MICROS = QUEUE_EXPIRY_SECONDS * 1_000_000
_NEVER = 2**63 - 1


class Requests(NamedTuple):
    """One entry per job, in order of submission. Work is in node-microseconds."""

    submitted: Sequence[int]
    work: Sequence[int]
    node_vcores: Sequence[int]
    min_nodes: Sequence[int]
    nodes: Sequence[int]
    may_queue: Sequence[bool]


class Capacity(Protocol):
    """The ledger behind the cluster."""

    def hold(self, until_micros: int, vcores: int) -> None:
        """Hear how many vCores were held since the last call."""

    def refusal(self, at_micros: int) -> str | None:
        """Return the rule that turns new jobs away, if any."""


class Cluster:
    """Runs the jobs. A job that never started has None in `started` and `finished`."""

    def __init__(self, jobs: Requests, limits: Limits, capacity: Capacity | None = None) -> None:
        count = len(jobs.submitted)
        self.started: list[int | None] = [None] * count
        self.finished: list[int | None] = [None] * count
        self.reason: list[str | None] = [None] * count
        self.nodes_held = [0] * count
        # Each grant is a job and vCores. A job arrived after the first `grants_seen` of them.
        self.grants: tuple[list[int], list[int]] = ([], [])
        self.grants_seen = [0] * count
        # The time, vCores in use and queue length after each instant.
        self.timeline: tuple[list[int], list[int], list[int]] = ([], [], [])

        self._jobs, self._limits, self._capacity = jobs, limits, capacity
        self._free_vcores = limits.vcores
        self._queue: deque[int] = deque()
        # A job that grows leaves its old end behind in this heap.
        self._ends: list[tuple[int, int]] = []
        self._work_left = list(jobs.work)
        self._resized = [0] * count
        # Requests for nodes as (time, rank, job): those not yet made, and those open, per node
        # size, so that a grant never walks past requests that cannot fit.
        self._coming: deque[tuple[int, int, int]] = deque()
        self._asking: dict[int, deque[tuple[int, int, int]]] = {}
        self._run()

    def _run(self) -> None:
        submitted, capacity, limit = self._jobs.submitted, self._capacity, self._limits.vcores
        ends, queue, coming, finished = self._ends, self._queue, self._coming, self.finished
        times, vcores, lengths = self.timeline
        arrivals, arriving = [*submitted, _NEVER], 0
        while True:
            while ends and finished[ends[0][1]] != ends[0][0]:
                heappop(ends)
            while coming and self._is_over(coming[0][2], times[-1]):
                coming.popleft()
            now = min(
                arrivals[arriving],
                ends[0][0] if ends else _NEVER,
                coming[0][0] if coming else _NEVER,
                submitted[queue[0]] + EXPIRY_MICROS if queue else _NEVER,
            )
            if now == _NEVER:
                break
            if capacity:
                capacity.hold(now, limit - self._free_vcores)
            while ends and ends[0][0] == now:
                job = heappop(ends)[1]
                if finished[job] == now:
                    self._free_vcores += self.nodes_held[job] * self._jobs.node_vcores[job]
            if queue:
                self._serve_queue(now)
            while arrivals[arriving] == now:
                self._arrive(arriving, now)
                arriving += 1
            while coming and coming[0][0] <= now:
                request = coming.popleft()
                size = self._jobs.node_vcores[request[2]]
                self._asking.setdefault(size, deque()).append(request)
            if self._asking:
                self._scale_up(now)
            times.append(now)
            vcores.append(limit - self._free_vcores)
            lengths.append(len(queue))
        assert self._free_vcores == limit, "a job kept its vCores"

    def _is_over(self, job: int, now: int) -> bool:
        end = self.finished[job]
        return end is not None and end <= now

    def _serve_queue(self, now: int) -> None:
        jobs, queue = self._jobs, self._queue
        while queue and jobs.submitted[queue[0]] + EXPIRY_MICROS <= now:
            self.reason[queue.popleft()] = "queue_expiry"
        while queue and jobs.min_nodes[queue[0]] * jobs.node_vcores[queue[0]] <= self._free_vcores:
            self._start(queue.popleft(), now)

    def _arrive(self, job: int, now: int) -> None:
        jobs, limits, queue = self._jobs, self._limits, self._queue
        self.grants_seen[job] = len(self.grants[0])
        size = jobs.node_vcores[job]
        needed = jobs.min_nodes[job] * size
        fits, may_queue = needed <= self._free_vcores, jobs.may_queue[job]
        if needed > limits.job_vcores or size > limits.node_vcores:
            self.reason[job] = "pool_too_large"
        elif self._capacity and (refusal := self._capacity.refusal(now)):
            self.reason[job] = refusal
        elif fits and not (may_queue and queue):
            self._start(job, now)
        elif not (may_queue and limits.queue_length):
            self.reason[job] = "no_free_vcores"
        elif len(queue) >= limits.queue_length:
            self.reason[job] = "queue_full"
        else:
            self.reason[job] = "queue_ahead" if fits else "no_free_vcores"
            queue.append(job)

    def _start(self, job: int, now: int) -> None:
        self.started[job] = now
        least = self._jobs.min_nodes[job]
        if not self._work_left[job]:
            self.finished[job], self.nodes_held[job] = now, least
            return
        self._grant(job, now, least)
        if least < self._most_nodes(job):
            self._coming.append((now + SCALE_UP_MICROS, len(self.grants[0]), job))

    def _most_nodes(self, job: int) -> int:
        return min(self._jobs.nodes[job], self._limits.job_vcores // self._jobs.node_vcores[job])

    def _scale_up(self, now: int) -> None:
        """Serve the oldest request for which a node fits, until there is none."""
        asking = self._asking
        while fitting := [line[0] for size, line in asking.items() if size <= self._free_vcores]:
            job = min(fitting)[2]
            size = self._jobs.node_vcores[job]
            missing = 0 if self._is_over(job, now) else self._most_nodes(job) - self.nodes_held[job]
            granted = min(missing, self._free_vcores // size)
            if granted:
                self._grant(job, now, granted)
            if granted == missing:
                asking[size].popleft()
                if not asking[size]:
                    del asking[size]

    def _grant(self, job: int, now: int, nodes: int) -> None:
        held, vcores = self.nodes_held[job], nodes * self._jobs.node_vcores[job]
        self._work_left[job] = left = self._work_left[job] - held * (now - self._resized[job])
        self._resized[job], self.nodes_held[job] = now, held + nodes
        self._free_vcores -= vcores
        end = now - -left // (held + nodes)
        if end != self.finished[job]:
            self.finished[job] = end
            heappush(self._ends, (end, job))
        self.grants[0].append(job)
        self.grants[1].append(vcores)
