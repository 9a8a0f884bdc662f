from .pages import plan_display, plan_page, replay_display, replay_page
from .plan_rows import forecast_table, hotspots_table, purchases_table, trade_off_table
from .reportable import Reportable
from .rows import bill_table, capacities_table, episodes_table, stages_table

__all__ = [
    "Reportable",
    "bill_table",
    "capacities_table",
    "episodes_table",
    "forecast_table",
    "hotspots_table",
    "plan_display",
    "plan_page",
    "purchases_table",
    "replay_display",
    "replay_page",
    "stages_table",
    "trade_off_table",
]
