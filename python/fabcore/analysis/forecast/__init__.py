"""When do I outgrow it? The coming weeks on one setup, with their range."""

from fabcore.analysis.forecast.forecasting import MOST_WEEKS, Forecast, cost_range_text
from fabcore.analysis.forecast.projection import FUTURES, planned_cu_hours, ranged, trial_of
