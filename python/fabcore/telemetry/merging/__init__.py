"""Parts from any mix of formats, as one body of telemetry in which nothing counts twice."""

from fabcore.telemetry.merging.merged import Merged, count_unbilled, merge_scans, name_parts
from fabcore.telemetry.merging.operations import deduplicate
from fabcore.telemetry.merging.pool import in_runs
from fabcore.telemetry.merging.series import SeriesGap
from fabcore.telemetry.merging.without_ids import forget_row_numbers
