"""A slow, literal model of docs/rules.md. It imports nothing from fabcore.

Operations are dicts with times in whole milliseconds, and a scenario is a dict with the keys of
a scenario file. Every gauge is summed afresh from the usage of the open windows.
"""

from collections import defaultdict
from fractions import Fraction
from statistics import median

import numpy as np

TIMEPOINT = 30_000
DAY = 2880
UNIT = 2880 * 1000  # ledger units per CU-second
HORIZONS = {"interactive_delay": 20, "interactive_rejection": 120, "background_rejection": DAY}
# What the model knows of operation names: category, multiplier, exempt from the workspace limit.
NAMES = {
    "Query": ("Power BI Semantic Models", 3, False),
    "Notebook Run": ("Spark", 1, False),
    "Warehouse Query": ("Data Warehouse", Fraction(13, 10), False),
    "OneLake Read via Proxy": ("OneLake", 1, False),
    "Eventstream Per Hour": ("Real-Time Intelligence", 3, False),
    "Rule Uptime Per Hour": ("Real-Time Intelligence", 3, True),
}


def table_opening(kind, end):
    step = TIMEPOINT if kind == "interactive" else 20 * TIMEPOINT
    return (end // step + 1) * step // TIMEPOINT


def own_duration(start, end, delay_seconds):
    return max(0, end - start - round(delay_seconds * 1000))


def filled_in(rejected, rows):
    """The median cost and duration of operations like a rejected one."""
    operations = defaultdict(list)
    for number, row in enumerate(rows):
        if row["status"] != "Rejected":
            operations[row["operation_id"] or number].append(row)
    ran = []
    for slices in operations.values():
        first = min(slices, key=lambda row: row["start"])
        end = max(row["end"] for row in slices)
        cost = sum(Fraction(str(row["cu_seconds"])) for row in slices) / first["count"]
        ran += [(first, cost, own_duration(first["start"], end, first["delay_seconds"]))] * first[
            "count"
        ]
    for keys in (("kind", "operation", "item"), ("kind", "operation"), ("kind",)):
        peers = [each for each in ran if all(each[0][key] == rejected[key] for key in keys)]
        if peers:
            return median(p[1] for p in peers) * rejected["count"], median(p[2] for p in peers)
    return 0, 0


class Model:
    def __init__(self, rows, scenario, as_recorded=False):
        self.rows, self.scenario, self.as_recorded = rows, scenario, as_recorded
        self.cu = int(scenario["sku"][1:])
        self.smallest_cu, self.has_left_f0 = self.cu, False
        self.order, self.last_resize, self.above, self.below = None, None, 0, 0
        self.carryforward = 0
        self.paused = self.armed = self.surge = False
        self.threshold = scenario.get("overage", {}).get("threshold_cu_hours", 0) * 3600 * UNIT
        self.overage_billed = {}
        self.blocked_since = {}
        self.stopped_experiences = set()
        self.ended = []  # (end, workspace or experience, cost)
        self.unopened = defaultdict(list)
        self.outcomes = [None] * len(rows)
        self.timeline = []
        self.admitted = self.on_demand = self.on_demand_weighted = 0

        self.first = min(row["start"] for row in rows) // TIMEPOINT
        self.last_end = max(row["end"] for row in rows) // TIMEPOINT
        self.origin = self.first - 40
        self.usage = {kind: np.zeros(20 * DAY, np.int64) for kind in ("interactive", "background")}
        self.run()

    def run(self):
        operations = defaultdict(list)
        for number, row in enumerate(self.rows):
            operations[row["operation_id"] or number].append(number)
        starting = defaultdict(list)
        for numbers in operations.values():
            first = min((self.rows[n] for n in numbers), key=lambda r: (r["start"], r["kind"]))
            starting[first["start"] // TIMEPOINT].append((first, numbers))
        if self.as_recorded:
            for number, row in enumerate(self.rows):
                outcome = "delayed" if row["delay_seconds"] else "ran"
                self.decide(number, None, "rejected" if row["status"] == "Rejected" else outcome)
            self.first = min([self.first, *self.unopened])

        t, self.last_close = self.first, self.first
        while (
            t <= self.last_end
            or self.unopened
            or t < self.last_close
            or (self.carryforward and t < self.last_close + 7 * DAY)
        ):
            stage = self.timepoint(t)
            for first, numbers in [] if self.as_recorded else starting[t]:
                for number in numbers:
                    self.decide(number, t, self.verdict(first["kind"], self.rows[number], stage))
            t += 1

    def timepoint(self, t):
        settled = self.apply_changes(t)
        for kind, length, cost in self.unopened.pop(t, []):
            if self.paused or not self.cu:
                settled += cost
            else:
                at = t - self.origin
                self.usage[kind][at : at + length] += cost // length
                self.usage[kind][at] += cost % length
                self.last_close = max(self.last_close, t + length)

        budget, now = 30 * self.cu * UNIT, t - self.origin
        block = now - t % 20
        gauges = {
            stage: Fraction(
                100
                * (
                    self.carryforward
                    + int(self.usage["interactive"][now : now + horizon].sum())
                    + int(self.usage["background"][block : block + horizon].sum())
                ),
                horizon * budget or 1,
            )
            for stage, horizon in HORIZONS.items()
        }
        stage = ["none", *(stage for stage, gauge in gauges.items() if gauge > 100)][-1]
        entering, overage = self.carryforward, 0
        if "autoscale" in self.scenario:
            self.autoscale(t, gauges, self.scenario["autoscale"])

        if t == self.first or t % 10 == 0:
            self.arm(t)
        if self.armed and gauges["interactive_delay"] > 100:
            overage = self.overage_billed[t] = self.carryforward
            self.carryforward, stage = 0, "none"

        if surge := self.scenario.get("surge_protection"):
            if gauges["background_rejection"] >= surge["rejection_pct"]:
                self.surge = True
            elif gauges["background_rejection"] < surge["recovery_pct"]:
                self.surge = False
        if t % 10 == 0 and not self.as_recorded:
            self.check_limits(t)

        interactive, background = (int(usage[now]) for usage in self.usage.values())
        self.carryforward = max(0, self.carryforward + interactive + background - budget)
        self.timeline.append(
            {
                "number": t,
                "base_cu": self.cu,
                "interactive_cu_seconds": interactive / UNIT,
                "background_cu_seconds": background / UNIT,
                "utilization_pct": 100 * (interactive + background) / (budget or 1),
                "carryforward_cu_seconds": entering / UNIT,
                **{f"{stage}_pct": float(gauge) for stage, gauge in gauges.items()},
                "stage": stage,
                "overage_cu_seconds": overage / UNIT,
                "pause_cu_seconds": settled / UNIT,
                "paused": self.paused,
                "surge_protection": self.surge,
                "blocked_workspaces": len(self.blocked_since),
            }
        )
        return stage

    def autoscale(self, t, gauges, rule):
        self.above = self.above + 1 if gauges["interactive_delay"] > rule["up_above_pct"] else 0
        self.below = (
            self.below + 1 if gauges["interactive_rejection"] < rule["down_below_pct"] else 0
        )
        if self.order or (self.last_resize and t - self.last_resize < 2 * rule["cooldown_minutes"]):
            return
        due = t + 1 + 2 * rule["lag_minutes"]
        if self.above >= max(2 * rule["up_after_minutes"], 1) and self.cu < int(
            rule["max_sku"][1:]
        ):
            self.order = due, 2 * self.cu
        elif self.below >= max(2 * rule["down_after_minutes"], 1) and self.cu > self.smallest_cu:
            self.order = due, self.cu // 2

    def apply_changes(self, t):
        settled = 0
        if self.order and self.order[0] == t:
            self.cu, self.order, self.last_resize, self.above, self.below = (
                self.order[1],
                None,
                t,
                0,
                0,
            )
        for change in self.scenario.get("changes", []):
            if max(int(change["at"].timestamp()) // 30, self.first) != t:
                continue
            if "sku" in change:
                self.has_left_f0 |= not self.cu and change["sku"] != "F0"
                self.cu = int(change["sku"][1:])
            if change.get("overage_cu_hours", -1) * 3600 * UNIT not in (
                -3600 * UNIT,
                self.threshold,
            ):
                self.threshold = change["overage_cu_hours"] * 3600 * UNIT
                self.arm(t)
            if "action" in change:
                self.paused = change["action"] == "pause"
            if self.paused or not self.cu:
                settled += self.carryforward
                self.carryforward, self.last_close = 0, min(self.last_close, t)
                for usage in self.usage.values():
                    settled += int(usage[t - self.origin :].sum())
                    usage[:] = 0
        return settled

    def arm(self, t):
        billed = sum(cost for at, cost in self.overage_billed.items() if t - DAY <= at < t)
        self.armed = billed < self.threshold

    def check_limits(self, t):
        costs = defaultdict(int)
        for end, owner, cost in self.ended:
            if (t - DAY) * TIMEPOINT <= end < t * TIMEPOINT:
                costs[owner] += cost
        if limit := self.scenario.get("workspace_limit"):
            allowed = Fraction(limit["daily_pct"]) / 100 * 24 * self.cu * 3600 * UNIT
            for workspace in {row["workspace"] for row in self.rows}:
                over = costs[workspace] >= allowed
                if workspace not in self.blocked_since:
                    if over and workspace not in limit.get("mission_critical", []):
                        self.blocked_since[workspace] = t
                elif "block_hours" in limit and (
                    not over or t - self.blocked_since[workspace] >= limit["block_hours"] * 120
                ):
                    del self.blocked_since[workspace]
        on_demand = self.scenario.get("on_demand", {})
        if "limit_cu_hours" in on_demand:
            allowed = on_demand["limit_cu_hours"] * 3600 * UNIT
            self.stopped_experiences = {e for e in on_demand["experiences"] if costs[e] >= allowed}

    def is_on_demand(self, row):
        moved = self.scenario.get("on_demand", {}).get("experiences", [])
        is_moved = NAMES[row["operation"]][0] in moved and not self.has_left_f0
        return row["billing_mode"] == "OnDemand" or is_moved or not self.cu

    def verdict(self, kind, row, stage):
        experience, _, exempt = NAMES[row["operation"]]
        if self.paused:
            return "rejected pause"
        if not row["billable"]:
            return "ran"
        if self.is_on_demand(row):
            return "rejected on_demand_limit" if experience in self.stopped_experiences else "ran"
        rejecting = ["background_rejection", "interactive_rejection"][
            : 2 if kind == "interactive" else 1
        ]
        if stage in rejecting and not row["operation"].startswith("Eventstream"):
            return "rejected throttling"
        if self.surge and kind == "background" and experience != "OneLake":
            return "rejected surge_protection"
        if row["workspace"] in self.blocked_since and not exempt:
            return "rejected workspace_limit"
        if stage == "interactive_delay" and kind == "interactive":
            return "ran" if experience == "Real-Time Intelligence" else "delayed"
        return "ran"

    def decide(self, number, t, outcome):
        row, workload = self.rows[number], self.scenario.get("workload", {})
        if row["workspace"] in workload.get("without_workspaces", []):
            return
        self.outcomes[number] = outcome
        if outcome.startswith("rejected") or not row["billable"]:
            return

        cu_seconds, end = row["cu_seconds"], row["end"]
        if not self.as_recorded:
            duration = own_duration(row["start"], row["end"], row["delay_seconds"])
            if row["status"] == "Rejected":
                cu_seconds, duration = filled_in(row, self.rows)
            end = int(row["start"] + duration) + (20_000 if outcome == "delayed" else 0)
        milli = round(cu_seconds * 1000)
        cost = round(milli * (1 + Fraction(workload.get("growth_pct", 0), 100))) * 2880

        experience, multiplier, exempt = NAMES[row["operation"]]
        if self.is_on_demand(row):
            self.on_demand += cost
            self.on_demand_weighted += cost * multiplier
            self.ended.append((end, experience, cost))
            return
        self.admitted += cost
        if not exempt:
            self.ended.append((end, row["workspace"], cost))

        opens = table_opening(row["kind"], end)
        length = 10 if row["kind"] == "interactive" else DAY
        if row["smoothing_start"] is not None:
            opens += row["smoothing_start"] // TIMEPOINT - table_opening(row["kind"], row["end"])
            length = (row["smoothing_end"] - row["smoothing_start"]) // TIMEPOINT
        if row["kind"] == "interactive":
            length = self.scenario.get("interactive_window", length)
        if not self.as_recorded:
            opens = max(opens, t + 1)
        if cost:
            self.unopened[opens].append((row["kind"], length, cost))

    def debt_cu_seconds(self):
        later = [row for row in self.timeline if row["number"] >= self.last_end]
        billed = sum(row["overage_cu_seconds"] for row in later)
        # A pause settles the carryforward in full, so it leaves no debt either.
        billed += sum(row["pause_cu_seconds"] for row in later)
        return max(0, later[0]["carryforward_cu_seconds"] - billed)
