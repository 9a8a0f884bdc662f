"""Plumbing that knows nothing of Fabric: safe writes, encodings and text codes."""

from fabcore._util.charsets import encoding_of
from fabcore._util.dictionary import (
    Encoded,
    Floats,
    dictionary_encode,
    encoded,
    joint_codes,
    map_distinct,
    rows_where,
)
from fabcore._util.forking import require_own_threads
from fabcore._util.output import (
    FORMULA_START,
    REPORT_SUFFIXES,
    TABLE_SUFFIXES,
    check_path,
    exit_on_sigterm,
    new_sheet,
    sheet_rows,
    whole_file,
    whole_workbook,
    write_table,
    write_text,
)
from fabcore._util.packaged import packaged_rows
from fabcore._util.prefetching import ahead
