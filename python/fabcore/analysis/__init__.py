"""A module or folder per command. Each takes a `Replay` and returns data."""

from fabcore.analysis.arguments import DIMENSIONS, By
from fabcore.analysis.chargeback import (
    IDLE_CHOICES,
    Chargeback,
    Groups,
    Invoice,
    Month,
    Terms,
    chargeback_of,
)
from fabcore.analysis.explain import Explanation, causes_at, causes_of_episodes, explanation_of
from fabcore.analysis.health import Health, health_of
from fabcore.analysis.plan import (
    LEAST_DAYS,
    LEVERS,
    Advice,
    Goal,
    Question,
    plan_answer,
    plan_notes,
)
from fabcore.analysis.recover import (
    Recovery,
    option_text,
    recovery_from_gauges,
    recovery_of,
    wait_text,
)
from fabcore.analysis.replay import replay_answer, setup_name
from fabcore.analysis.verify import Verification, verification_of
