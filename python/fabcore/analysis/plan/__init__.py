"""What should I buy? The cheapest setup that meets a goal, and how far to trust it."""

from fabcore.analysis.plan.advice import Advice, Part, Unlockable
from fabcore.analysis.plan.budget import BUDGET
from fabcore.analysis.plan.caveats import caveats_of
from fabcore.analysis.plan.floor import Floor
from fabcore.analysis.plan.goal import Goal
from fabcore.analysis.plan.needs import Needs, falling_limits, limited_work, needs_of
from fabcore.analysis.plan.question import LEVERS, Question
from fabcore.analysis.plan.risks import risks_of
from fabcore.analysis.plan.scope import scoped
from fabcore.analysis.plan.sentences import answer_of, goal_text
from fabcore.analysis.plan.steps import Step, steps_of
from fabcore.analysis.plan.tables import purchases_of, tables_of
