"""When do I outgrow it? The coming weeks on one setup, with their range."""

from fabcore.analysis.forecast.forecasting import MOST_WEEKS, Forecast, cost_range_text
from fabcore.analysis.forecast.projection import FUTURES, ranged, trial_of, tried
