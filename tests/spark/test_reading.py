import json

import pytest

from fabcore import InputError
from fabcore.spark import Pool, admit, read_jobs
from tests.spark.jobs import at, job, seconds, table

HEADER = "submitted,duration_seconds,origin,node_vcores,min_nodes,nodes"
GOOD = "2026-03-02T00:00:00Z,600,pipeline,8,1,2"


def session(name="a", workspace="w1", **fields):
    return {
        "livyId": name,
        "origin": "SubmittedJob",
        "state": "Succeeded",
        "item": {"workspaceId": workspace, "itemId": "i"},
        "itemName": "Load",
        "itemType": "Notebook",
        "operationName": "Notebook run",
        "submittedDateTime": "2026-03-02T00:00:00Z",
        "startDateTime": "2026-03-02T00:00:10Z",
        "endDateTime": "2026-03-02T00:05:20Z",
        "runningDuration": {"value": 5, "timeUnit": "Minutes"},
    } | fields


def page(*sessions, token=None):
    return {"value": sessions, "continuationToken": token, "continuationUri": token and "next"}


@pytest.fixture
def save(tmp_path):
    def write(content, name="jobs.json"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "wrap",
    [
        lambda s: s,
        lambda s: [s],
        page,
        lambda s: [page(s, token="t"), page()],
        lambda s: {
            "parameters": {"workspaceId": "w1", "livyId": "a"},
            "responses": {"200": {"body": page(s)}},
        },
    ],
)
def test_shapes_of_a_reply(save, wrap):
    jobs = read_jobs(save(wrap(session())))
    assert jobs.table.row(0)[:6] == (at(0), 300, "interactive", 8, 1, 1)
    assert (jobs.table.height, jobs.workspaces, jobs.notes) == (1, ["w1"], [])


def test_pages_overlap_and_may_be_missing(save, tmp_path):
    early = session("b", runningDuration={"value": 9, "timeUnit": "Seconds"}, endDateTime=None)
    save(page(session(), early, token="t"), "1.json")
    save(page(session("c", "w2")), "other.json")
    assert "1.json goes on" in read_jobs(tmp_path).notes[0]
    save(page(session("B")), "2.json")
    jobs = read_jobs(tmp_path)
    assert jobs.table["duration_seconds"].to_list() == [300] * 3
    assert jobs.notes == ["Left out 1 repeat of a job, by its id."]


@pytest.mark.parametrize(
    ("item_type", "operation", "origin"),
    [
        ("Notebook", "Notebook HC Pipeline Run", "pipeline"),
        ("Notebook", "notebook scheduled run", "scheduler"),
        ("Notebook", "Batch Livy Run", "api"),
        ("Notebook", None, "interactive"),
        ("SparkJobDefinition", "Batch Livy Run", "job_definition"),
        ("Lakehouse", "Lakehouse table load", "lakehouse"),
    ],
)
def test_origin(save, item_type, operation, origin):
    jobs = read_jobs(save(session(itemType=item_type, operationName=operation)))
    assert jobs.table["origin"].item() == origin


@pytest.mark.parametrize(
    ("fields", "size"),
    [
        ({"driverCores": 8, "executorCores": 8, "numExecutors": 3}, (8, 4, 4)),
        (
            {"driverCores": 2, "executorCores": 4, "numExecutors": 1}
            | {"isDynamicAllocationEnabled": True, "dynamicAllocationMaxExecutors": 9},
            (4, 1, 10),
        ),
        ({"driverCores": 0, "executorCores": 0, "numExecutors": 3}, (16, 2, 6)),
        ({"jobType": "JupyterSession"}, (2, 1, 1)),
    ],
)
def test_sizes_keep_the_recorded_running_time(save, fields, size):
    result = admit(save(page(session(**fields))), "F64", pool="large:2-6")
    assert result.select(Pool._fields).row(0) == size
    assert seconds(result, "finished") == [pytest.approx(300)]


def test_a_session_that_never_ran_is_still_demand(save):
    unset = {"startDateTime": "0001-01-01T00:00:00", "endDateTime": None, "runningDuration": None}
    jobs = read_jobs(save(page(session(runningDuration=None), session("b", **unset))))
    assert jobs.table["duration_seconds"].to_list() == [310, 310]
    assert "1 session with no running time" in jobs.notes[0]


def test_pools_per_workspace(save):
    path = save(page(session(), session("b", "W2")))
    for pool in (["w2=X-Large:2", "4:1-3"], {"W2": Pool(32, 2, 2), None: "small:1-3"}):
        assert read_jobs(path, pool=pool).table.select(Pool._fields).rows() == [
            (4, 1, 3),
            (32, 2, 2),
        ]
    assert read_jobs(path, pool="w1=8:2").table["size_source"].to_list() == ["pool", "assumed"]
    for bad in ("medium", "7:1", "8:3-2", "8:0", "huge:1", "w3=8:1", ["8:1", "8:2"]):
        with pytest.raises(InputError, match="pool: "):
            read_jobs(path, pool=bad)


def test_a_table_as_a_spreadsheet_saves_it(save):
    text = "Spark jobs\n\nSubmitted;Took;Origin;Node vCores;Nodes\n"
    text += "02.03.2026 01:00:00;1,5;Job Definition;8;2\n"
    options = {"timezone": "Europe/Madrid", "date_order": "dmy"}
    jobs = read_jobs(save(text, "jobs.csv"), columns={"duration_seconds": "Took"}, **options)
    assert jobs.table.row(0)[:6] == (at(0), 1.5, "job_definition", 8, 2, 2)


@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("submitted", ""),
        ("submitted", "soon"),
        ("submitted", "2300-01-01"),
        ("duration_seconds", ""),
        ("duration_seconds", "-1"),
        ("duration_seconds", "NaN"),
        ("duration_seconds", "1e30"),
        ("origin", ""),
        ("origin", "cron"),
        ("node_vcores", "7"),
        ("node_vcores", ""),
        ("min_nodes", "0"),
        ("min_nodes", "3"),
        ("nodes", "2.5"),
        ("nodes", ""),
    ],
)
def test_bad_cells_are_named(save, column, value):
    cells = dict(zip(HEADER.split(","), GOOD.split(","), strict=True)) | {column: value}
    path = save(f"{HEADER}\n{GOOD}\n{','.join(cells.values())}\n", "jobs.csv")
    with pytest.raises(InputError, match=rf"jobs\.csv, row 3, column {column}: got .?{value}"):
        read_jobs(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (session(runningDuration={"value": 1, "timeUnit": "Weeks"}), 'timeUnit: got "Weeks"'),
        (session(runningDuration={"value": -1, "timeUnit": "Days"}), 'value: got "-1"'),
        (session(endDateTime="2026-03-01T00:00:00Z"), "ends before it starts"),
        (page(session(), session("b", submittedDateTime=None)), "row 2, column submittedDateTime"),
        (
            page(session(capacityId="a"), session("b", capacityId="b"), session("c")),
            "name no capacity",
        ),
        ("", "the file is empty"),
        ("submited,duration_seconds,origin\n2026-03-02,1,api", 'Did you mean "submited"'),
    ],
)
def test_bad_files(save, content, message):
    with pytest.raises(InputError, match=message):
        read_jobs(save(content))


def test_a_run_beyond_the_calendar():
    with pytest.raises(InputError, match="would end after"):
        admit(table(job(duration=1e8, size=4, nodes=10_000, least=1)), "F2")
