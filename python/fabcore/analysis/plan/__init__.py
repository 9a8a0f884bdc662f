"""What should I buy? The cheapest setup that meets a goal, and how far to trust it."""

from fabcore.analysis.plan.advice import PURCHASES, Advice, Part, Unlockable
from fabcore.analysis.plan.answer import answer_of, goal_text, tables_of
from fabcore.analysis.plan.budget import BUDGET
from fabcore.analysis.plan.caveats import caveats_of, risks_of
from fabcore.analysis.plan.floor import Floor
from fabcore.analysis.plan.needs import Needs, falling_limits, limited_work, needs_of
from fabcore.analysis.plan.question import LEVERS, Goal, Question, scoped
from fabcore.analysis.plan.steps import Step, steps_of
