"""The one account of an incident, which explain, recover and watch all tell."""

from fabcore.analysis.incident.causes import (
    AMOUNTS,
    Cause,
    Moment,
    cause_of,
    episode_peak,
    peak_of,
    ranked,
    shares_at,
)
from fabcore.analysis.incident.change import Change, change_of
from fabcore.analysis.incident.lookout import (
    ALERT_FROM_PROBABILITY,
    LOOKAHEAD_TIMEPOINTS,
    SAME_INCIDENT_TIMEPOINTS,
    Lookout,
    Situation,
    incident_episodes,
    up_to,
)
from fabcore.analysis.incident.outlook import (
    SETTLED_TIMEPOINTS,
    STATE,
    SURGE_PROTECTION,
    WORK_TIMEPOINTS,
    Ahead,
    Outlook,
    Standing,
)
from fabcore.analysis.incident.readings import known_from_readings
