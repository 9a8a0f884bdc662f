"""Timepoint tables without the optional Operation ID count each operation once, or are refused."""

import polars as pl
import pytest

from fabcore import read
from tests.telemetry import writers as w

OPS = [w.operation(n, cu_seconds=20.0 + n * 7 % 12) for n in range(12)]
EXCEL = w.Form(time="%m/%d/%Y %H:%M")
RUNNING = w.operation(kind="background", seconds=600, status="InProgress", cu_seconds=2880.0)
FINISHED = w.operation(kind="background", seconds=1200, cu_seconds=57_600.0)


def costs(source):
    found = source if isinstance(source, list) else source.operations.to_dicts()
    return sorted(op["cu_seconds"] for op in found)


@pytest.fixture
def export(tmp_path):
    def save(ops, form=None, ids=False):
        rows = [w.export_row(op) for op in ops]
        rows = [{k: v for k, v in row.items() if ids or k != "Operation ID"} for row in rows]
        return w.save_csv(tmp_path / f"{len(list(tmp_path.iterdir()))}.csv", rows, form or w.Form())

    return save


@pytest.mark.parametrize(
    "ops",
    [[OPS[0], *OPS], [*OPS, OPS[0]], [OPS[0], OPS[1], OPS[0]], [RUNNING, FINISHED]],
    ids=["together", "last", "apart", "running"],
)
def test_equal_rows_that_may_be_of_one_export_all_count_with_a_note(export, ops):
    telemetry = read(export(ops))
    assert costs(telemetry) == costs(ops)
    assert w.noted(telemetry, "Counted 1 row")
    assert w.noted(telemetry, "are identical to")


def test_an_export_sorted_by_a_name_is_one_export(export):
    ops = [op | {"status": "Failure", "cu_seconds": 1.0} for op in OPS] + OPS
    telemetry = read(export(ops))
    assert costs(telemetry) == costs(ops)
    assert not w.noted(telemetry, "are identical to")


def test_a_timepoint_column_leaves_no_doubt():
    rows = [w.export_row(OPS[0], Timepoint=w.at(at)) for at in (30, 30, 60, 60)]
    telemetry = read(pl.DataFrame(rows).drop("Operation ID"))
    assert len(telemetry.operations) == 2
    assert not w.noted(telemetry, "are identical to")


@pytest.mark.parametrize("ids", [(True, False), (False, True)])
def test_the_largest_total_wins_whichever_row_has_the_id(export, ids):
    telemetry = read(export([RUNNING], ids=ids[0]), export([FINISHED], ids=ids[1]))
    assert telemetry.operations.select("cu_seconds", "status").rows() == [(57_600, "Success")]


@pytest.mark.parametrize("kind", ["interactive", "background"])
def test_overlapping_exports_count_once(export, kind):
    ops = [op | {"kind": kind} for op in [*OPS[:5], OPS[4], *OPS[5:]]]
    assert costs(read(export(ops[:8]), export(ops[3:11]), export(ops[7:]))) == costs(ops)


def test_queries_of_one_second_that_end_in_different_timepoints_are_two(export):
    longer = w.operation(seconds=40, cu_seconds=99.0)
    assert costs(read(export([OPS[0]]), export([longer]))) == costs([OPS[0], longer])


def test_exports_under_one_header_are_refused(export, refusal):
    message = refusal(export([*OPS[:8], *OPS[3:]]))
    assert "row 5" in message and "row 10" in message and "a file of its own" in message


@pytest.mark.parametrize("forms", [(EXCEL, None), (None, EXCEL), (EXCEL, EXCEL)])
def test_overlapping_exports_that_lost_their_seconds_need_ids(export, refusal, forms):
    jobs = [[job | {"start": w.at(12)}] for job in (RUNNING, FINISHED)]
    for exports, total in (((OPS[:6], OPS[3:]), costs(OPS)), (jobs, [57_600])):
        pairs = list(zip(exports, forms, strict=True))
        assert "Operation ID" in refusal([export(ops, form) for ops, form in pairs])
        assert costs(read([export(ops, form, ids=True) for ops, form in pairs])) == total


@pytest.mark.parametrize("name", ["workspace", "item"])
def test_exports_across_a_rename_need_ids(export, refusal, name):
    later = [op | {name: "New name"} for op in OPS[3:]]
    assert "one operation or two" in refusal(export(OPS[:6]), export(later))
    assert costs(read(export(OPS[:6], ids=True), export(later, ids=True))) == costs(OPS)
