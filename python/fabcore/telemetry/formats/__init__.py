"""A reader for each format. All end in the columns of `schema`."""

from fabcore.telemetry.formats.catalogue import CANONICAL
from fabcore.telemetry.formats.common import canonical_column
from fabcore.telemetry.formats.recognition import recognise, require_columns, vocabulary
from fabcore.telemetry.formats.series import set_samples_aside
