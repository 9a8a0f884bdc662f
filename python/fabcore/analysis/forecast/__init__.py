"""When do I outgrow it? The coming weeks on one setup, with their range."""

from fabcore.analysis.forecast.forecasting import (
    MOST_WEEKS,
    Forecast,
    chance_text,
    checked_whole,
    cost_range_text,
)
from fabcore.analysis.forecast.projection import (
    FUTURES,
    WEEKS_PER_MONTH,
    marks_of,
    planned_cu_hours,
    trial_of,
)
