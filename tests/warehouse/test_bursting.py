import json
import random

import polars as pl
import pytest

import fabcore
from fabcore import InputError
from fabcore.warehouse import analyse, guardrail_hits, read_queries
from tests.spark.jobs import at, table


def operation(start=0, end=100, cu_seconds=1500, **names):
    row = {
        "start": at(start),
        "end": at(end),
        "kind": "background",
        "cu_seconds": float(cu_seconds),
    }
    return row | {"workspace": "Data", "item": "Gold", "operation": "Warehouse Query"} | names


def request(start=0, end=100, cpu_ms=1000, command="SELECT 1", **names):
    times = {"start_time": at(start), "end_time": at(end), "allocated_cpu_time_ms": cpu_ms}
    return times | {"database_name": "gold", "command": command} | names


@pytest.mark.parametrize(
    ("cu_seconds", "factor", "bursts", "extra"),
    [(800, 1, False, 0), (1500, 1.875, True, 0), (9600, 12, True, 0), (9696, 12.12, True, 1)],
)
def test_one_operation_on_an_f8(cu_seconds, factor, bursts, extra):
    operations = table(operation(cu_seconds=cu_seconds), operation(0, 1, 1e6, operation="Query"))
    row = analyse(operations, "F8").operations.row(0, named=True)
    assert (row["scale_factor"], row["extra_seconds"]) == pytest.approx((factor, extra))
    assert (row["bursts"], row["hits_guardrail"], row["estimated"]) == (bursts, extra > 0, True)
    assert guardrail_hits(operations, "F8") == (extra > 0)


def test_slices_counts_delays_and_rejections():
    operations = table(
        operation(0, 50, 400, operation_id="a"),
        operation(50, 100, 1200, operation_id="a"),
        operation(0, 100, 48_000, count=3),
        operation(0, 120, 800, delay_seconds=20.0),
        operation(5, 5, 80),
        operation(0, 0, 0, status="Rejected"),
    )
    assert analyse(operations, "F8").operations["scale_factor"].to_list() == [2, 20, 1, 10]
    assert [guardrail_hits(operations, sku) for sku in ("F4", "F8", "F16")] == [4, 3, 0]
    assert guardrail_hits(operations, "F16", growth_pct=50) == 3
    assert guardrail_hits(operations, "F4", capacity="other") == 0


def test_overlapping_work_adds_up_per_workspace_and_pool():
    operations = table(
        operation(0, 100, 8000, operation_id="1"),
        operation(20, 100, 6400, operation_id="2"),
        operation(0, 100, 8000, operation_id="3"),
        operation(100, 200, 800, operation_id="4"),
        operation(0, 100, 8000, workspace=None),
    )
    loads = table(request(command="COPY INTO t FROM 'x'", distributed_statement_id="3"))
    result = analyse(operations, "F8", queries=loads)
    columns = ["workspace", "pool", "peak_scale_factor", "hits_guardrail", "extra_seconds"]
    assert result.workspaces.select(columns).rows() == [
        ("Data", "query", 20, True, 50),
        (None, "query", 10, False, 0),
        ("Data", "ingestion", 10, False, 0),
    ]
    assert result.summary.select("peak_scale_factor", "ceiling").row(0) == (40, 48)
    assert result.skus["workspaces_hit"].to_list()[:4] == [2, 2, 1, 0]
    assert "overlapping work in Data would" in result.answer and result.answer.endswith("F16.")


@pytest.mark.parametrize("seed", range(10))
def test_shares_and_peaks_agree_with_sums_over_each_second(seed):
    draw = random.Random(seed)

    def spans(count):
        starts = [draw.randrange(400) for _ in range(count)]
        return [(start, start + draw.randint(1, 60), draw.randint(1, 9000)) for start in starts]

    billed, asked = spans(12), spans(15)
    shares, left = [0.0] * len(asked), []
    for start, end, cost in billed:
        weights = [cpu / (e - s) * max(min(e, end) - max(s, start), 0) for s, e, cpu in asked]
        if any(weights):
            shares = [old + cost * w / sum(weights) for old, w in zip(shares, weights, strict=True)]
        else:
            left.append((start, end, cost))
    work = left + [(s, e, share) for (s, e, _), share in zip(asked, shares, strict=True) if share]
    peak = max(sum(cost / (e - s) for s, e, cost in work if s <= t < e) for t in range(460))

    operations, requests = (
        table(*(operation(*b) for b in billed)),
        table(*(request(*a) for a in asked)),
    )
    result = analyse(operations, "F8", queries=requests)
    assert sorted(result.operations["cu_seconds"]) == pytest.approx(sorted(c for *_, c in work))
    assert result.workspaces["peak_cu"].item() == pytest.approx(peak)


def test_an_id_wins_and_is_no_estimate():
    requests = table(request(10, 60, distributed_statement_id="AB"), request(0, 100))
    result = analyse(table(operation(operation_id="ab")), "F8", queries=requests)
    assert result.operations.select("scale_factor", "basis", "estimated").rows() == [
        (3.75, "id", False)
    ]
    assert "1 match none" in result.notes[0]


def test_an_older_export_is_split_by_elapsed_time():
    older = table(*({"start_time": at(0), "total_elapsed_time_ms": ms} for ms in (25_000, 50_000)))
    result = analyse(table(operation()), "F8", queries=older)
    assert result.operations["cu_seconds"].to_list() == pytest.approx([500, 1000])


def test_an_item_name_in_two_workspaces_is_not_guessed():
    operations = table(operation(), operation(workspace="Test"))
    result = analyse(operations, "F8", queries=table(request()))
    assert set(result.operations["basis"]) == {"operation"} and "by id only" in result.notes[1]


@pytest.mark.parametrize(
    ("command", "pool"),
    [
        ("-- insert\n/* update */ select 'delete', [merge] from t", "query"),
        (";WITH a AS (SELECT 1 x) SELECT x FROM a", "query"),
        ("WITH a AS (SELECT 1 x) INSERT t SELECT x FROM a", "ingestion"),
        ("SELECT * INTO t FROM s", "ingestion"),
        ("CREATE TABLE t AS SELECT 1 x", "ingestion"),
        ("", None),
    ],
)
def test_pool_of_a_command(command, pool):
    assert read_queries(table(request(command=command))).rows["pool"].item() == pool


@pytest.mark.parametrize(
    ("requests", "message"),
    [
        (table(request(), request(10, 5)), "row 2, column end_time"),
        (table(request(cpu_ms=-1)), 'allocated_cpu_time_ms: got "-1"'),
        (table(request()).drop("end_time"), 'missing column "total_elapsed_time_ms"'),
        (table(request()).clear(), "holds no requests"),
    ],
)
def test_bad_insights(requests, message):
    with pytest.raises(InputError, match=message):
        read_queries(requests)


def test_the_recorded_sku_is_the_default():
    operations = table(operation(sku="F8", capacity="A"), operation(sku="F2", capacity="B"))
    assert analyse(operations).operations["scale_factor"].to_list() == [1.875, 7.5]
    with pytest.raises(InputError, match='sku="F64"'):
        analyse(table(operation()))


def test_operations_without_names_are_taken_as_warehouse_work_only_on_request():
    rows = (operation(cu_seconds=1e6, kind=kind) for kind in ("background", "interactive"))
    bare = table(*rows).drop("operation", "workspace", "item")
    assert analyse(bare, "F8").operations.height == 1
    assert analyse(bare, "F8", queries=table(request())).summary["guardrail_hits"].item() == 1
    assert guardrail_hits(bare, "F8") == 0


def test_generated_requests_carry_the_whole_cost():
    operations = fabcore.generate(2)
    result = analyse(operations, queries=fabcore.synthetic.generate_queries(operations))
    billed = operations.filter(item_kind="Warehouse")["cu_seconds"].sum()
    assert result.operations["cu_seconds"].sum() == pytest.approx(billed)
    assert set(result.workspaces["pool"]) == {"query", "ingestion"}


def test_command(cli, tmp_path, golden):
    operations, queries, outcomes = (tmp_path / name for name in ("o.csv", "q.csv", "out.csv"))
    table(operation(), operation(200, 260, 23_040, item="[b]Silver")).write_csv(operations)
    table(request(0, 50), request(50, 100, 2000, "UPDATE t SET x = 1")).write_csv(queries)
    golden("warehouse", cli("warehouse", operations, "--sku", "F8", "--queries", queries).output)
    found = cli("warehouse", operations, "--sku", "F8", "--json", "--outcomes", outcomes)
    assert json.loads(found.output)["operations"][0]["extra_seconds"] == 180
    assert pl.read_csv(outcomes).height == 2
    table(request(distributed_statement_id="a")).write_csv(queries)
    assert "these with --queries" in cli("warehouse", queries, "--sku", "F8").output
    table(operation(operation="Query")).write_csv(operations)
    for options in ([], ["--json"], ["--queries", queries]):
        assert "no warehouse" in cli("warehouse", operations, *options).output


def test_json(cli, tmp_path, golden_json):
    table(operation(), operation(200, 260, 23_040)).write_csv(path := tmp_path / "o.csv")
    golden_json("warehouse", cli("warehouse", path, "--sku", "F8", "--json", "--top", "1").output)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([operation(operation="Query")], "no warehouse"),
        ([operation(cu_seconds=1)], "none hits the guardrail"),
        ([operation(cu_seconds=9000)] * 2, "overlapping work in Data would"),
        ([operation(cu_seconds=1e9, workspace=None)], "passes it on every SKU"),
    ],
)
def test_every_answer_renders(rows, words, rendered):
    assert words in rendered(analyse(table(*rows), "F8"))


def test_one_capacity_can_be_chosen_and_one_without_a_size_stops_no_other():
    rows = table(
        *(operation(capacity=n, sku=sku) for n, sku in (("A", "F8"), ("B", "F2"), ("C", None)))
    )
    assert analyse(rows, capacity="b").summary["capacity"].to_list() == ["B"]
    assert "Left out C" in dict(analyse(rows).caveats)["sku_unknown"]
    with pytest.raises(InputError, match='no capacity "D"'):
        analyse(rows, capacity="D")
