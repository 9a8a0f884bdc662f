"""The one account of an incident, which explain, recover and watch all tell."""

from fabcore.analysis.incident.causes import AMOUNTS, Cause, Moment, cause_of, peak_of, ranked_at
from fabcore.analysis.incident.change import change_of
from fabcore.analysis.incident.choosing import as_it_happened, incident_episodes, up_to
from fabcore.analysis.incident.lookout import STATE, SURGE_PROTECTION, Lookout, Situation
from fabcore.analysis.incident.standing import Standing, known_from_readings
