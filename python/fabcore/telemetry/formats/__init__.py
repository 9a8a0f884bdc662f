"""A reader for each format. All end in the columns of `schema`."""

from fabcore.telemetry.formats.canonical import CANONICAL, canonical_column
from fabcore.telemetry.formats.common import operation_id
from fabcore.telemetry.formats.recognition import recognise, vocabulary
from fabcore.telemetry.formats.timepoints import CHART, set_samples_aside
