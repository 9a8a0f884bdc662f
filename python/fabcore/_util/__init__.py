"""Plumbing that knows nothing of Fabric: wording, safe writes, encodings and text codes."""

from fabcore._util.charsets import encoding_of
from fabcore._util.dictionary import Floats, dictionary_encode, rows_where
from fabcore._util.output import (
    FORMULA_START,
    REPORT_SUFFIXES,
    check_distinct,
    check_path,
    check_table_path,
    whole_file,
    write_table,
    write_text,
)
from fabcore._util.wording import (
    UNKNOWN,
    counted,
    duration,
    heading,
    listed,
    moment,
    money,
    number,
    percent,
    share,
)
