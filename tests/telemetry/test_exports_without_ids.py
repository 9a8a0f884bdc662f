"""Timepoint tables that lack the optional Operation ID still count each operation once."""

import polars as pl
import pytest

from fabcore import read
from tests.telemetry import writers as w

OPS = [w.operation(n, cu_seconds=20.0 + n * 7 % 12) for n in range(12)]
EXCEL = w.Form(time="%m/%d/%Y %H:%M")
RUNNING = w.operation(kind="background", seconds=600, status="InProgress", cu_seconds=2880.0)
FINISHED = w.operation(kind="background", seconds=1200, cu_seconds=57_600.0)
IN_DOUBT = "If it holds several exports"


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


@pytest.mark.parametrize("order", [lambda op: op["start"], lambda op: -op["cu_seconds"]])
def test_appended_exports_count_as_separate_ones_do(tmp_path, export, order):
    ops = [*OPS[:5], OPS[4], *OPS[5:]]
    appended = export(
        [op for own in (ops[:8], ops[3:11], ops[7:]) for op in sorted(own, key=order)]
    )
    telemetry = read(appended)
    assert costs(telemetry) == costs(ops)
    assert w.noted(telemetry, "9 repeated rows")
    events = w.save_lines(tmp_path / "e.jsonl", map(w.event, OPS))
    assert costs(read(appended, events)) == costs(ops)


def test_one_repeat_is_enough_where_no_timepoint_holds_all_the_rows(export):
    early, late = ([w.operation(n, begin=at + n) for n in range(3)] for at in (0, 500))
    job = w.operation(9, begin=200, seconds=60)
    dearest_first = [job, *early[::-1], job, *late[::-1]]
    assert costs(read(export(dearest_first))) == costs([*early, job, *late])


def test_a_job_grows_between_appended_exports(export):
    others = [op | {"kind": "background"} for op in OPS[1:5]]
    assert costs(read(export([RUNNING, *others, FINISHED, *others]))) == costs([FINISHED, *others])


@pytest.mark.parametrize(
    "ops",
    [[OPS[0], *OPS], [*OPS, OPS[0]], [OPS[0], OPS[1], OPS[0]], [RUNNING, FINISHED]],
    ids=["together", "last", "apart", "running"],
)
def test_equal_rows_that_may_be_of_one_export_all_count_with_a_note(export, ops):
    telemetry = read(export(ops))
    assert costs(telemetry) == costs(ops)
    assert w.noted(telemetry, "Kept 1 row")
    assert w.noted(telemetry, IN_DOUBT)


def test_an_export_sorted_by_a_name_is_one_export(export):
    ops = [op | {"status": "Failure", "cu_seconds": 1.0} for op in OPS] + OPS
    telemetry = read(export(ops))
    assert costs(telemetry) == costs(ops)
    assert not w.noted(telemetry, IN_DOUBT)


def test_a_timepoint_column_leaves_no_doubt():
    rows = [w.export_row(OPS[0], Timepoint=w.at(at)) for at in (30, 30, 60, 60)]
    telemetry = read(pl.DataFrame(rows).drop("Operation ID"))
    assert len(telemetry.operations) == 2
    assert not w.noted(telemetry, IN_DOUBT)


@pytest.mark.parametrize("other", ["events", "reply", "export", "excel", "excel with ids"])
def test_an_export_that_lost_its_seconds_matches_by_minute_and_cost(tmp_path, export, other):
    ops = OPS[3:]
    path = {
        "events": lambda: w.save_lines(tmp_path / "e.jsonl", map(w.event, ops)),
        "reply": lambda: w.save_json(tmp_path / "r.json", w.reply(list(map(w.dax_row, ops)))),
        "export": lambda: export(ops),
        "excel": lambda: export(ops, EXCEL),
        "excel with ids": lambda: export(ops, EXCEL, ids=True),
    }[other]()
    for form in (EXCEL, None):
        assert costs(read(export(OPS[:6], form), path)) == costs(OPS)


@pytest.mark.parametrize("forms", [(EXCEL, None), (None, EXCEL), (EXCEL, EXCEL)])
def test_a_job_grows_between_exports_that_lost_their_seconds(export, forms):
    jobs = (job | {"start": w.at(12)} for job in (RUNNING, FINISHED))
    assert costs(read([export([job], f) for job, f in zip(jobs, forms, strict=True)])) == [57_600]


@pytest.mark.parametrize("ids", [False, True])
@pytest.mark.parametrize("name", ["workspace", "item"])
def test_exports_across_a_rename(export, name, ids):
    rejected = w.operation(20, status="Rejected", cu_seconds=0.0)
    later = [op | {name: "New name"} for op in [*OPS[3:], rejected]]
    telemetry = read(export([*OPS[:6], rejected]), export(later, ids=ids))
    assert costs(telemetry) == costs([*OPS, rejected])
    assert w.noted(telemetry, f"Matched 1 {name}")


def test_a_job_grows_across_a_rename(export):
    assert costs(read(export([RUNNING]), export([FINISHED | {"workspace": "New"}]))) == [57_600]


def test_workspaces_that_share_an_export_are_not_one_renamed(export):
    twin, other = (op | {"workspace": "Test"} for op in OPS[:2])
    assert len(read(export([OPS[0], other]), export([twin])).operations) == 3


@pytest.mark.parametrize("ids", [(True, False), (False, True)])
def test_the_largest_total_wins_whichever_row_has_the_id(export, ids):
    telemetry = read(export([RUNNING], ids=ids[0]), export([FINISHED], ids=ids[1]))
    found = telemetry.operations.select("cu_seconds", "status", "operation_id").rows()
    assert found == [(57_600, "Success", FINISHED["operation_id"])]


def test_a_row_with_an_id_pairs_with_its_equal_before_a_dearer_one(export):
    dearer = OPS[0] | {"cu_seconds": 99.0}
    found = read(export([OPS[0]], ids=True), export([dearer, OPS[0]])).operations
    assert dict(found["cu_seconds", "operation_id"].rows()) == {
        20: OPS[0]["operation_id"],
        99: None,
    }


def test_a_rename_shows_in_rejections_alone(export):
    rejected = w.operation(20, status="Rejected", cu_seconds=0.0)
    later = [op | {"workspace": "New"} for op in (rejected, OPS[1])]
    assert len(read(export([OPS[0], rejected]), export(later)).operations) == 3


@pytest.mark.parametrize("listed", [1, 2])
def test_the_doubt_stays_until_another_source_has_both_rows(export, listed):
    twins = [OPS[0], OPS[0] | {"operation_id": "twin"}]
    telemetry = read(export(twins), export(twins[:listed], ids=True))
    assert len(telemetry.operations) == 2
    assert w.noted(telemetry, IN_DOUBT) == (listed == 1)
