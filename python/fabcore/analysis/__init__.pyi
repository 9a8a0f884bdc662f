from .arguments import DIMENSIONS, By
from .chargeback import IDLE_CHOICES, Chargeback, Groups, Invoice, Month, Terms, chargeback_of
from .explain import Explanation, causes_at, causes_of_episodes, explanation_of
from .forecast import Forecast, chance_text
from .health import Health, health_of
from .hotspots import Hotspots, hotspots_of
from .plan import (
    LEVERS,
    Advice,
    Goal,
    Question,
    Step,
    keeps_today,
    plan_answer,
    plan_notes,
    purchase,
    steps_of,
)
from .recover import Recovery, option_text, recovery_from_gauges, recovery_of, wait_text
from .replay import replay_answer, setup_name
from .verify import Verification, verification_of
from .watch import STALE_STATES, Watch, watch_of

__all__ = [
    "DIMENSIONS",
    "IDLE_CHOICES",
    "LEVERS",
    "STALE_STATES",
    "Advice",
    "By",
    "Chargeback",
    "Explanation",
    "Forecast",
    "Goal",
    "Groups",
    "Health",
    "Hotspots",
    "Invoice",
    "Month",
    "Question",
    "Recovery",
    "Step",
    "Terms",
    "Verification",
    "Watch",
    "causes_at",
    "causes_of_episodes",
    "chance_text",
    "chargeback_of",
    "explanation_of",
    "health_of",
    "hotspots_of",
    "keeps_today",
    "option_text",
    "plan_answer",
    "plan_notes",
    "purchase",
    "recovery_from_gauges",
    "recovery_of",
    "replay_answer",
    "setup_name",
    "steps_of",
    "verification_of",
    "wait_text",
    "watch_of",
]
