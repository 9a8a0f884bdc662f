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
from fabcore.analysis.forecast import Forecast, chance_text
from fabcore.analysis.health import Health, health_of
from fabcore.analysis.hotspots import Hotspots, hotspots_of
from fabcore.analysis.plan import (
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
from fabcore.analysis.recover import (
    Recovery,
    option_text,
    recovery_from_gauges,
    recovery_of,
    wait_text,
)
from fabcore.analysis.replay import replay_answer, setup_name
from fabcore.analysis.verify import Verification, verification_of
from fabcore.analysis.watch import STALE_STATES, Watch, watch_of
