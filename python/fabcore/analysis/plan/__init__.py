"""What should I buy? The cheapest setup that meets a goal, and how far to trust it."""

from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.goal import Goal
from fabcore.analysis.plan.question import Question
from fabcore.analysis.plan.schedules import LEAST_DAYS
from fabcore.analysis.plan.sentences import plan_answer, plan_notes
from fabcore.analysis.plan.space import LEVERS
