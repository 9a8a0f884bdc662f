"""Folders, frames, Delta tables, and Parquet that is streamed."""

from unittest import mock

import polars as pl
import pytest

from fabcore import InputError, read
from fabcore._files import bounds
from fabcore._files.options import Options
from fabcore.telemetry import load, schema
from fabcore.telemetry.reading import open_sources
from tests.telemetry import writers as w

OPS = [w.operation(n) for n in range(5)]
FRAME = pl.DataFrame(OPS)
BARE = FRAME.select(schema.REQUIRED_OPERATIONS)
PIECE_ROWS = "fabcore.telemetry.pieces.PIECE_ROWS"


def test_folders_and_globs(tmp_path):
    (tmp_path / "week [1]" / "_tmp").mkdir(parents=True)
    for name, op in zip(
        ("a.CSV", "week [1]/b.csv", ".c.csv", "week [1]/_tmp/d.csv", "e.md"), OPS, strict=True
    ):
        w.save_csv(tmp_path / name, [op])
    w.assert_operations(read(tmp_path), OPS[:2])
    assert w.noted(read(tmp_path), "e.md")
    w.assert_operations(read(tmp_path / "week [1]" / "b.csv"), OPS[1:2])
    w.assert_operations(read(f"{tmp_path}/*/*.csv"), OPS[1:2])


def test_partition_folders_give_their_column_back(tmp_path):
    for name in "AB":
        (tmp_path / f"capacity={name}").mkdir()
        BARE.write_parquet(tmp_path / f"capacity={name}" / "part.parquet")
    assert read(tmp_path).operations["capacity"].to_list() == ["A"] * 5 + ["B"] * 5


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.lazy,
        pl.DataFrame.to_arrow,
        pl.DataFrame.to_pandas,
        lambda frame: frame.to_pandas().set_index("start"),
        lambda frame: frame.with_columns(pl.col("kind").str.to_uppercase()),
        lambda frame: frame.with_columns(pl.col("end").dt.convert_time_zone("Asia/Tokyo")),
        lambda frame: frame.with_columns(pl.col("kind", "item").cast(pl.Categorical)),
        lambda frame: frame.with_columns(pl.col("cu_seconds").cast(pl.Float32)),
    ],
)
@pytest.mark.parametrize("opener", [read, load])
def test_frames(convert, opener):
    telemetry = opener(convert(FRAME))
    w.assert_operations(telemetry, OPS)
    assert dict(telemetry.operations.schema) == {
        n: schema.OPERATIONS[n] for n in [*FRAME.columns, "experience"]
    }
    assert opener(telemetry) is telemetry


def test_a_ready_frame_is_passed_on_as_it_is():
    frame = BARE.with_columns(
        pl.col("start", "end").dt.replace_time_zone(None).dt.cast_time_unit("ns"),
        pl.col("kind").cast(pl.Enum(["background", "interactive"])),
    )
    (batch,) = load(frame).batches()
    assert batch.drop("kind").schema == frame.drop("kind").schema
    assert load(frame).operations.equals(read(BARE).operations)
    assert load(frame, timezone=1).operations["start"][0] == w.at(-3600)


def test_delta_reads_only_the_current_version(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    for frame in (FRAME, FRAME[:2]):
        deltalake.write_deltalake(tmp_path / "table", frame.to_arrow(), mode="overwrite")
    w.assert_operations(read(tmp_path), OPS[:2])
    for files in (f"{tmp_path}/**/*.parquet", list(tmp_path.glob("table/*.parquet"))):
        telemetry = read(files)
        w.assert_operations(telemetry, OPS[:2])
        assert len(telemetry.notes) == 1
        assert w.noted(telemetry, "whole Delta table")


def test_a_folders_readme_is_not_data(tmp_path, text_file):
    w.save_csv(tmp_path / "ops.csv", OPS)
    text_file("Exported in March, by hand.", "README.txt")
    text_file("Free to use, copy and modify.", "LICENSE")
    telemetry = read(tmp_path)
    w.assert_operations(telemetry, OPS)
    assert w.noted(telemetry, "2 files of other types")


def test_parquet_comes_in_batches_with_every_column(tmp_path):
    BARE.with_columns(capacity=pl.lit("A")).write_parquet(tmp_path / "a.parquet")
    BARE.with_columns(item=pl.lit("i"), cu_seconds=2).write_parquet(tmp_path / "b.parquet")
    with mock.patch(PIECE_ROWS, 2):
        batches = list(load(tmp_path).batches(["capacity", "item", "cu_seconds", "user"]))
    assert max(map(len, batches)) == 2
    rows = [row for batch in batches for row in batch.rows()]
    assert rows == [("A", None, op["cu_seconds"], None) for op in OPS] + [("A", "i", 2.0, None)] * 5


@pytest.mark.parametrize(
    ("first", "second", "is_streamed"),
    [(OPS[:2], OPS[2:], True), (OPS[::2], OPS[1::2], True), (OPS[:3], OPS[2:], True)],
)
def test_parquet_with_ids_is_streamed_even_if_it_overlaps(tmp_path, first, second, is_streamed):
    files = [w.save_parquet(tmp_path / "a", first), w.save_parquet(tmp_path / "b", second)]
    with mock.patch(PIECE_ROWS, 1):
        telemetry = load(files)
    assert (len(list(telemetry.batches(["start"]))) == 5) == is_streamed
    w.assert_operations(telemetry, OPS, ordered=False)


@pytest.mark.parametrize(
    ("change", "rows", "is_streamed"),
    [
        (lambda table: table.reverse(), 5, False),
        (
            lambda table: table.with_columns(pl.col("start", "end").dt.cast_time_unit("ns")),
            5,
            False,
        ),
        (lambda table: table.drop("capacity"), 5, False),
        (lambda table: table.with_columns(pl.col("cu_seconds") + 1), 10, True),
        (lambda table: table.with_columns(capacity=pl.lit("B")), 10, True),
        (lambda table: table.with_columns(pl.col("start", "end") + pl.duration(days=1)), 10, True),
    ],
)
def test_parquet_without_ids_saved_again_counts_once(tmp_path, change, rows, is_streamed):
    table = pl.DataFrame(OPS).select(*schema.REQUIRED_OPERATIONS, capacity=pl.lit("A"))
    table.write_parquet(tmp_path / "a.parquet")
    change(table).write_parquet(tmp_path / "b.parquet")
    with mock.patch(PIECE_ROWS, 1):
        telemetry = load(tmp_path)
    assert len(telemetry.operations) == rows
    assert (len(list(telemetry.batches(["start"]))) == rows) == is_streamed


def test_a_streamed_row_is_named_by_its_place_in_the_file(tmp_path, refusal):
    path = w.save_parquet(tmp_path / "a.parquet", [*OPS, OPS[0] | {"kind": "batch"}])
    with mock.patch(PIECE_ROWS, 2):
        assert "row 6, column kind" in refusal(path)
        with pytest.raises(InputError, match="row 6, column kind"):
            list(load(path).batches(["kind"]))


def test_a_file_that_changed_is_refused(tmp_path):
    telemetry = read(w.save_parquet(tmp_path / "a.parquet", OPS))
    w.save_parquet(tmp_path / "a.parquet", OPS[:2])
    with pytest.raises(InputError, match="has changed"):
        list(telemetry.batches())


def test_a_header_alone_is_empty_telemetry(text_file):
    telemetry = read(text_file("start,end,kind,cu_seconds\n"))
    assert not telemetry.has_operations
    assert telemetry.operations.columns == list(schema.REQUIRED_OPERATIONS)
    with pytest.raises(InputError, match="nothing to replay"):
        telemetry.require_replayable()


def test_accents_may_first_appear_in_a_late_block(tmp_path):
    ops = [w.operation(n, workspace="Plain") for n in range(1, 30)] + OPS[:1]
    path = w.save_csv(tmp_path / "o.csv", ops, w.Form(encoding="cp1252"))
    with mock.patch.object(bounds, "BLOCK_BYTES", 1000):
        w.assert_operations(read(path), ops)


def test_rows_appended_in_another_encoding_are_refused(tmp_path, text_file, refusal):
    text = w.save_csv(tmp_path / "o.csv", [op | {"user": "José"} for op in OPS]).read_text("utf-8")
    appended = text.splitlines()[-1].encode("cp1252")
    assert "encoding changes part-way" in refusal(text_file(text.encode() + appended))


def test_progress_runs_to_the_end(tmp_path):
    path, heard = w.save_csv(tmp_path / "o.csv", OPS * 10), []
    with mock.patch.object(bounds, "BLOCK_BYTES", 2000):
        open_sources((path,), Options(), check=True, progress=lambda *pair: heard.append(pair))
    assert len(heard) > 2
    assert heard == sorted(heard)
    assert heard[-1] == (path.stat().st_size,) * 2
