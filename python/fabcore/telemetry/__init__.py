"""Reading: `formats` gives the columns of files their meaning, and `merging` joins them."""

from fabcore.telemetry.bill import Bill
from fabcore.telemetry.checks import check_amount, require, whole_numbers
from fabcore.telemetry.coverage import APP_DAYS, TWO_WEEKS_DAYS, Coverage, Gap, month_end_offset
from fabcore.telemetry.executed import (
    Load,
    as_running,
    cu_load,
    has_experience,
    measurable_end,
    names_experiences,
    operations_that_ran,
)
from fabcore.telemetry.formats import require_columns, vocabulary
from fabcore.telemetry.ids import GUID, caseless, read_ids, real_ids
from fabcore.telemetry.inspection import Inspection, inspect, inspect_sources
from fabcore.telemetry.names import Names
from fabcore.telemetry.reading import load, open_sources, read
from fabcore.telemetry.recorded import Recorded
from fabcore.telemetry.scanning import Progress
from fabcore.telemetry.schema import (
    KIND,
    OPERATIONS,
    REQUIRED_OPERATIONS,
    SERIES,
    TELLING_EXPERIENCE,
    TOTALS,
    UNNAMED_CAPACITY,
    USAGE,
    by_capacity,
    conform,
    is_on_demand,
    is_rejected,
    stacked,
)
from fabcore.telemetry.side_tables import checked_times, read_side_table
from fabcore.telemetry.slices import find_slices, join_slices
from fabcore.telemetry.store import Ingested, ingest, ingest_sources, prepare_folder, recent
from fabcore.telemetry.streaming import MOST_KEPT_ROWS
from fabcore.telemetry.telemetry import Held, Replayed, Telemetry, TelemetryLike
from fabcore.telemetry.throttled import HELD_BACK, SURGE
from fabcore.telemetry.today import Today, silence_caveats, today_of
