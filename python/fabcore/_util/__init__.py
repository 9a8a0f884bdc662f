"""Plumbing that knows nothing of Fabric: wording, safe writes, encodings and text codes."""

from fabcore._util.charsets import encoding_of
from fabcore._util.dictionary import Floats, dictionary_encode, map_distinct, rows_where
from fabcore._util.forking import require_own_threads
from fabcore._util.output import (
    FORMULA_START,
    REPORT_SUFFIXES,
    TABLE_SUFFIXES,
    check_path,
    whole_file,
    write_table,
    write_text,
)
from fabcore._util.prefetching import ahead
from fabcore._util.wording import (
    UNKNOWN,
    Aside,
    counted,
    duration,
    heading,
    listed,
    moment,
    money,
    number,
    percent,
    share,
    weightiest,
)
from fabcore._util.zones import as_shown, shown_zone, typed_zone, zones_set
