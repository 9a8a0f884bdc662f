"""Every name that the manual shows, with the parameters that a user's program may pass."""

import inspect
from operator import attrgetter

import pytest

import fabcore

READING = "timezone columns date_order decimal"

# The parameters before `*` can be given by position, in this order.
FUNCTIONS = {
    "read": f"* {READING}",
    "inspect": f"* {READING}",
    "episode_causes": "result episodes by top",
    "replay": "telemetry scenario as_recorded",
    "sweep": "telemetry scenarios as_recorded",
    "verify": "operations against tolerance_pct",
    "explain": "telemetry scenario * at by capacity top as_recorded",
    "chargeback": "telemetry scenario * by month invoice as_recorded groups idle currency",
    "recover": "telemetry scenario * gauges at capacity workspace as_recorded",
    "health": "telemetry scenario * hours",
    "plan": "telemetry max_delayed_pct max_rejected_pct growth_pct max_throttled_minutes * min_sku"
    " max_sku today without capacity viewers viewer_monthly_price schedule_timezone horizon_weeks "
    "confidence_pct largest_model_gb rearrange pinned max_capacities seed max_monthly_cost goals",
    "forecast": "telemetry scenario horizon_weeks seed",
    "watch": "telemetry scenario at lookahead_minutes * stale_minutes capacity backtest",
    "hotspots": "telemetry scenario",
    "review": "telemetry scenario * month",
    "ingest": f"sources folder * {READING}",
    "anonymize": "telemetry output",
    "local_time": "zone",
    "generate": "days sku * load_pct operations capacities start seed",
    "collect": "evaluate capacity days folder * utc_offset_hours",
    "sku": "name",
    "Scenario.from_toml": "path",
    "Scenario.to_toml": "self path",
    "Scenario.replace": "self",
    "Result.explain": "self at by * capacity",
    "Result.chargeback": "self by * month invoice",
    "Result.report": "self path",
    "Plan.report": "self path",
    "throttling.minimum_recovery": "stage gauge_pct",
    "throttling.minutes_to_burn_down": "carryforward_pct",
    "spark.admit": "jobs sku job_bursting * autoscale_max_cu pool",
    "spark.simulate": "jobs scenario job_bursting * operations autoscale_max_cu pool",
    "spark.read_jobs": f"* pool {READING}",
    "spark.peak_vcores": "telemetry",
    "spark.exceeds_burst": "telemetry sku capacity",
    "warehouse.analyse": "telemetry sku * queries",
    "warehouse.read_queries": f"* {READING}",
    "warehouse.scale_factor": "cu_seconds duration_seconds sku",
    "warehouse.aggregate_scale_factor": "query_factor ingestion_factor workspaces",
    "warehouse.ceiling": "sku workspaces",
    "warehouse.guardrail": "sku",
    "warehouse.guardrail_cu": "sku",
    "warehouse.guardrail_hits": "telemetry sku capacity growth_pct",
    "warehouse.minimum_duration_seconds": "cu_seconds sku",
    "synthetic.generate_jobs": "operations seed",
    "synthetic.generate_queries": "operations seed",
    "fleet.replay": "frame scenario as_recorded * output",
    "fleet.sweep": "frame scenarios as_recorded * output",
}

# What each call returns: its attributes, and after a colon the columns of a table.
ANSWERS = {
    "read(rows)": [
        "series totals notes pauses facts",
        "operations: start end kind cu_seconds",
        "bill: capacity date region line meter quantity cost currency",
    ],
    "inspect(rows)": [
        "files operations answers notes resizes timepoints totals gaps pauses top_consumers",
        "today: capacity sku region overage_cu_hours last_seen retired",
    ],
    "review(rows)": [
        "answer notes action_due lines changes actions",
        "capacities: capacity state cu_hours cu_hours_low cu_hours_high replayed_cost billed_cost"
        " unexplained_cost",
    ],
    "sku('P1')": [
        "cu cu_hours_per_day spark_vcores spark_burst_vcores spark_queue warehouse_burst",
    ],
    "replay(rows)": [
        "answer notes caveats capacities bill",
        "summary: capacity sku scenario start end days operations delayed rejected cu_seconds"
        " unbilled_cu_seconds interactive_delay_minutes interactive_rejection_minutes"
        " background_rejection_minutes throttled_minutes throttled_after_end_minutes"
        " surge_protection_minutes paused_minutes peak_interactive_delay_pct capacity_cost"
        " overage_cost pause_cost on_demand_cost debt_cost total_cost capacity_cu_hours"
        " overage_cu_hours pause_cu_hours on_demand_cu_hours debt_cu_hours reservation_cost"
        " reserved_cu_hours monthly_cost currency cu_hour_price monthly_capacity_cost"
        " monthly_reservation_cost overage_threshold_cu_hours overage_quota_cu"
        " peak_overage_cu_hours outstanding_cu_hours at_least",
        "timeline: capacity timepoint base_cu interactive_cu_seconds background_cu_seconds"
        " utilization_pct carryforward_cu_seconds interactive_delay_pct interactive_rejection_pct"
        " background_rejection_pct stage paused surge_protection blocked_workspaces"
        " overage_cu_seconds pause_cu_seconds minimum_recovery_minutes minutes_to_burn_down",
        "episodes: capacity start end minutes stage delayed rejected cause subject",
        "operations: start outcome reason replayed_cu_seconds",
    ],
    "explain(rows)": [
        "answer notes",
        "capacity timepoint episode change",
        "causes: item cu_seconds carryforward_cu_seconds share_pct timepoint",
        "replays: without episode_minutes throttled_minutes delayed rejected total_cost",
    ],
    "chargeback(rows)": [
        "answer notes",
        "rounded total_cost currency start end unmapped",
        "table: workspace cu_seconds cost share_pct capacity_cost capacity_cu_seconds idle",
    ],
    "recover(rows)": [
        "answer notes capacity sku state stage cause wait_minutes busy_wait_minutes start data_end",
        "age_minutes usual_load_pct currency",
        "stages: stage gauge_pct minimum_minutes wait_minutes clears_at busy_wait_minutes",
        "options: option wait_minutes keep_minutes cost busy_cost threshold_cu_hours",
    ],
    "health(rows)": ["answer notes unrated items", "capacities: state basis throttled_minutes"],
    "plan(rows)": [
        "answer notes best scenarios trade_off by_capacity headroom_pct at_least forecast "
        "monthly_cost monthly_saving confidence_pct unlockable steps",
        "costs horizon_weeks result summary today today_forecast today_monthly_cost saving",
        "options: total_cost meets_goal hidden_overage_cost gap_cost",
        "purchases: region cu start",
        "budget: month cost cost_low cost_high",
    ],
    "forecast(rows)": [
        "answer notes total backtest",
        "summary: capacity growth_pct_per_month throttling_probability outgrown_at monthly_cost "
        "monthly_cost_low monthly_cost_high",
        "weeks: capacity week cu_hours throttling_probability monthly_cost_low",
    ],
    "watch(rows)": [
        "answer alert notes backtest",
        "capacities: capacity state alert throttling_probability minutes_to_throttling "
        "data_age_minutes cause remedy",
    ],
    "hotspots(rows)": [
        "answer notes",
        "items: workspace item cu_seconds throttled_minutes_saved monthly_saving changed_at "
        "cost_factor new_at",
        "stopping currency",
        "unused: workspace item cu_seconds",
    ],
    "verify(rows, replay(rows, as_recorded=True).timeline)": ["answer notes passed columns"],
    "spark.simulate(synthetic.generate_jobs(rows), 'F8')": [
        "answer notes timeline alternatives why holders capacity_timeline capacity_summary",
        "jobs: outcome started finished wait_seconds reason peak_vcores cu_seconds",
        "summary: autoscale_cost",
    ],
    "warehouse.analyse(rows)": ["answer notes workspaces summary skus", "operations: basis"],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_takes_the_parameters_shown(name):
    parameters = inspect.signature(attrgetter(name)(fabcore)).parameters
    by_position, _, by_name = FUNCTIONS[name].partition("*")
    positional = [n for n, each in parameters.items() if each.kind == each.POSITIONAL_OR_KEYWORD]
    assert positional[: len(by_position.split())] == by_position.split()
    assert set(by_name.split()) <= set(parameters)


@pytest.mark.parametrize("call", ANSWERS)
def test_an_answer_has_the_attributes_and_columns_shown(call):
    answer = eval(call, vars(fabcore) | {"rows": fabcore.generate(2, "F8", operations=500)})
    for line in ANSWERS[call]:
        names, _, columns = line.partition(":")
        assert [name for name in names.split() if not hasattr(answer, name)] == []
        if columns:
            assert set(columns.split()) <= set(getattr(answer, names).columns)


def test_the_errors_are_of_the_types_shown():
    assert issubclass(fabcore.InputError, ValueError)
    assert issubclass(fabcore.collecting.SuspectDataWarning, Warning)
