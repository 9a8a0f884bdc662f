"""The one model of the demand to come: a capacity's own days, drawn again."""

from fabcore.futures.demand import WEEK_TIMEPOINTS, Demand
from fabcore.futures.soon import carried_on, coming_hours, comparable_shifts
