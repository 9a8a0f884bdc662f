"""The HTML report, the notebook display, and the tables that the terminal shares."""

from fabcore.report.pages import plan_display, plan_page, replay_display, replay_page
from fabcore.report.plan_rows import (
    forecast_table,
    hotspots_table,
    purchases_table,
    trade_off_table,
)
from fabcore.report.reportable import Reportable
from fabcore.report.rows import bill_table, capacities_table, episodes_table, stages_table
