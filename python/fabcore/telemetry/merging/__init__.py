"""Parts from any mix of formats, as one body of telemetry in which nothing counts twice."""

from fabcore.telemetry.merging.merged import Merged, directory_of, merge_scans, name_parts
from fabcore.telemetry.merging.operations import deduplicate, repeated_slices
from fabcore.telemetry.merging.pool import (
    EXPORT,
    REPEATED,
    ROW,
    SMALL_FRAME_ROWS,
    count_repeats,
    quote_row,
    stack,
)
from fabcore.telemetry.merging.series import SeriesGap
