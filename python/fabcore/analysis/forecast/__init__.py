"""When do I outgrow it? The coming weeks on one setup, with their range."""

from fabcore.analysis.forecast.forecasting import Forecast, cost_range_text
from fabcore.analysis.forecast.projection import (
    FUTURES,
    MOST_WEEKS,
    WEEKS_PER_MONTH,
    marks_of,
    planned_cu_hours,
    trial_of,
)
