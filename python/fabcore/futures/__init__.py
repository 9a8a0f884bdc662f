"""The one model of the demand to come: a capacity's own days, drawn again."""

from fabcore.futures.calendar import Outlook, idle_history, without_unusual
from fabcore.futures.days import WEEK_TIMEPOINTS
from fabcore.futures.demand import RANGE_PCT, Demand
from fabcore.futures.soon import Present, carried_on, coming_hours, comparable_shifts
