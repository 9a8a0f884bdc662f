"""What a store must share with the files that went into it."""

from polars.testing import assert_frame_equal

import fabcore


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_tables(one, other):
    for table in ("operations", "series", "pauses", "totals", "facts", "bill"):
        left, right = (
            rows.select(sorted(column.name for column in rows if column.count()))
            for rows in (getattr(one, table), getattr(other, table))
        )
        assert_frame_equal(left, right, check_row_order=not left.width)
    for column in ("capacity", "workspace", "item"):
        assert one.names(column).aliases == other.names(column).aliases


def assert_reads_as(folder, files, **options):
    stored, direct = fabcore.read(folder), fabcore.read(files, **options)
    assert_same_tables(stored, direct)
    if direct.has_operations or direct.series.height:
        assert_frame_equal(*(fabcore.replay(each, "F2").summary for each in (stored, direct)))
