"""The rules that Microsoft does not document, as far as they bear on a replay."""

from collections.abc import Iterable

from fabcore import prices
from fabcore._ledger import Replay
from fabcore.analysis.replay import OWN_DAYS, monthly_days
from fabcore.throttling import INTERACTIVE_WINDOW_TIMEPOINTS, LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS
from fabcore.timepoints import TIMEPOINT_MINUTES
from fabcore.wording import duration


def assumed_rules(replays: Iterable[Replay]) -> list[str]:
    return list(dict.fromkeys(rule for replay in replays for rule in _rules(replay)))


def _rules(replay: Replay) -> list[str]:
    scenario, summary, columns = replay.scenario, replay.summary, replay.telemetry.columns
    has_operations = bool(replay.with_operations)
    usual, longest = (
        duration(timepoints * TIMEPOINT_MINUTES)
        for timepoints in (INTERACTIVE_WINDOW_TIMEPOINTS, LONGEST_INTERACTIVE_WINDOW_TIMEPOINTS)
    )
    unrecorded = " where the telemetry records no window" if "smoothing_end" in columns else ""
    enforced = has_operations and not replay.as_recorded
    discount_pct = scenario.prices.reservation_discount_pct
    rules = [
        (
            has_operations and not scenario.interactive_window,
            f"Interactive work is smoothed over {usual}{unrecorded}. Microsoft allows up to "
            f"{longest} and gives no rule for the choice; a longer window lowers short peaks.",
        ),
        (
            summary["throttled_minutes"].sum() or summary["overage_cu_hours"].sum(),
            "The gauges count carryforward as well as the usage already committed. That follows "
            "Microsoft's formula for recovery, but has not been checked on real throttling.",
        ),
        (
            enforced and summary["rejected"].sum(),
            "A rejected operation costs nothing and is not tried again. Real users and schedules "
            "retry, which adds load.",
        ),
        (
            replay.has_work_that_escapes_throttling and summary["throttled_minutes"].sum(),
            "Real-Time Intelligence that throttling does not stop runs at its full cost.",
        ),
        (
            summary["paused_minutes"].sum(),
            "A pause settles carryforward and committed usage at the pay-as-you-go price, and so "
            "does work that ends during it.",
        ),
        (
            any(each.scenario.workspace_limit for each in replay.capacities.values()),
            "A workspace's cost counts towards its limit when an operation ends. A block with no "
            "length stays, and mission-critical workspaces still fall under surge protection.",
        ),
        (
            scenario.prices.held and discount_pct == prices.RESERVATION_DISCOUNT_PCT,
            f"A reservation costs {discount_pct:g}% less per CU-hour, as users report.",
        ),
        (
            scenario.prices.held and summary["overage_cu_hours"].sum(),
            "A reservation does not cover overage.",
        ),
        (
            summary["debt_cu_hours"].sum(),
            "Carryforward that is still owed when the telemetry ends is priced at pay-as-you-go, "
            "so that a small SKU cannot look cheap by leaving debt. It is on no invoice.",
        ),
        (
            summary["monthly_cost"].count(),
            f"A monthly figure scales the period to {prices.HOURS_PER_MONTH} hours, as if the "
            "load stayed the same.",
        ),
        (
            summary["monthly_cost"].count() and len(monthly_days(summary)) > 1,
            f"{OWN_DAYS}.",
        ),
    ]
    return [sentence for bears, sentence in rules if bears]
