"""What should I buy? The cheapest setup that meets a goal, and how far to trust it."""

from fabcore.analysis.plan.advice import Advice
from fabcore.analysis.plan.goal import Goal
from fabcore.analysis.plan.question import LEVERS, Question
from fabcore.analysis.plan.sentences import keeps_today, plan_answer, plan_notes, purchase
from fabcore.analysis.plan.steps import Step, steps_of
