"""A copy of telemetry that replays to the same figures and names nobody."""

from fabcore.anonymizing.run import Anonymized, anonymize, check_output
