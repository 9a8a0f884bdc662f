"""The event loop of admission, in whole microseconds. It knows no tables and no SKUs.

Events of one instant run in this order: the capacity is resized, paused or resumed, jobs finish,
queued jobs expire, queued jobs start, new jobs arrive, and running jobs get further nodes.
"""

from collections import deque
from collections.abc import Sequence
from heapq import heappop, heappush
from itertools import chain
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


class Change(NamedTuple):
    """How the capacity stands from a time on."""

    micros: int
    limits: Limits
    paused: bool


class Metered(Protocol):
    """The ledger behind the cluster."""

    @property
    def changes(self) -> Sequence[Change]:
        """Each resize, pause and resume after the first submission, in order."""

    def hold(self, until_micros: int, vcores: int) -> None:
        """Hear how many vCores were held since the last call."""

    def refusal(self, at_micros: int) -> str | None:
        """Return the rule that turns new jobs away, if any."""


class Cluster:
    """Runs the jobs. A job that never started has None in `started` and `finished`."""

    def __init__(self, jobs: Requests, limits: Limits, capacity: Metered | None = None) -> None:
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
        # Below zero while jobs that started on a larger SKU hold more than this one has.
        self._free_vcores = limits.vcores
        self._changes = deque(capacity.changes if capacity else ())
        # Only the queue heeds this, and it stays empty in a pause that holds from the start.
        self._paused = False
        self._queue: deque[int] = deque()
        # A job that grows leaves its old end behind in this heap.
        self._ends: list[tuple[int, int]] = []
        self._work_left = list(jobs.work)
        self._resized = [0] * count
        # Requests for nodes as (time, rank, job): those not yet made, and those open, per node
        # size, so that a grant never walks past requests that cannot fit.
        self._coming: deque[tuple[int, int, int]] = deque()
        self._asking: dict[int, deque[tuple[int, int, int]]] = {}
        # Requests that met the limit for one job, which a resize may raise.
        self._capped: list[tuple[int, int, int]] = []
        self._run()

    def _run(self) -> None:
        submitted, capacity, limit = self._jobs.submitted, self._capacity, self._limits.vcores
        ends, queue, coming, finished = self._ends, self._queue, self._coming, self.finished
        times, vcores, lengths = self.timeline
        changes = self._changes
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
                changed = bool(changes) and changes[0][0] <= now
                now = changes[0][0] if changed else now
                capacity.hold(now, limit - self._free_vcores)
                if changed:
                    _, limits, self._paused = changes.popleft()
                    if limits != self._limits:
                        self._resize(limits)
                    limit = self._limits.vcores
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
                self._ask(coming.popleft())
            if self._asking:
                self._scale_up(now)
            times.append(now)
            vcores.append(limit - self._free_vcores)
            lengths.append(len(queue))
        assert self._free_vcores == limit, "a job kept its vCores"

    def _resize(self, limits: Limits) -> None:
        """Running jobs keep their nodes and queued jobs their places."""
        self._free_vcores += limits.vcores - self._limits.vcores
        self._limits = limits
        requests = sorted(chain(self._capped, *self._asking.values()))
        self._capped, self._asking = [], {}
        for request in requests:
            self._ask(request)

    def _ask(self, request: tuple[int, int, int]) -> None:
        self._asking.setdefault(self._jobs.node_vcores[request[2]], deque()).append(request)

    def _is_over(self, job: int, now: int) -> bool:
        end = self.finished[job]
        return end is not None and end <= now

    def _serve_queue(self, now: int) -> None:
        jobs, queue = self._jobs, self._queue
        while queue and jobs.submitted[queue[0]] + EXPIRY_MICROS <= now:
            self.reason[queue.popleft()] = "queue_expiry"
        while queue and not self._paused:
            size = jobs.node_vcores[queue[0]]
            needed = jobs.min_nodes[queue[0]] * size
            if needed > self._free_vcores or self._is_too_large(needed, size):
                break
            self._start(queue.popleft(), now)

    def _is_too_large(self, vcores: int, node_vcores: int) -> bool:
        return vcores > self._limits.job_vcores or node_vcores > self._limits.node_vcores

    def _arrive(self, job: int, now: int) -> None:
        jobs, limits, queue = self._jobs, self._limits, self._queue
        self.grants_seen[job] = len(self.grants[0])
        size = jobs.node_vcores[job]
        needed = jobs.min_nodes[job] * size
        fits, may_queue = needed <= self._free_vcores, jobs.may_queue[job]
        if self._is_too_large(needed, size):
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
        if least < self._jobs.nodes[job]:
            self._coming.append((now + SCALE_UP_MICROS, len(self.grants[0]), job))

    def _most_nodes(self, job: int) -> int:
        return min(self._jobs.nodes[job], self._limits.job_vcores // self._jobs.node_vcores[job])

    def _scale_up(self, now: int) -> None:
        """Serve the oldest request for which a node fits, until there is none."""
        asking = self._asking
        while fitting := [line[0] for size, line in asking.items() if size <= self._free_vcores]:
            job = min(fitting)[2]
            size = self._jobs.node_vcores[job]
            is_over = self._is_over(job, now)
            missing = 0 if is_over else max(self._most_nodes(job) - self.nodes_held[job], 0)
            granted = min(missing, self._free_vcores // size)
            if granted:
                self._grant(job, now, granted)
            if granted == missing:
                request = asking[size].popleft()
                if self._changes and not is_over and self.nodes_held[job] < self._jobs.nodes[job]:
                    self._capped.append(request)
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
