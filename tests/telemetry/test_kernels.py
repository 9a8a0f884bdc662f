"""The Rust kernels beside plain Python, on seeded random input."""

import csv
import io
import json
import random
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from fabcore import InputError
from fabcore._files import Chunk, ChunkReader, Vocabulary, json_text, numbered
from fabcore._native import columns as native
from fabcore._util import dictionary_encode
from fabcore.telemetry.ids import GUID, read_ids, real_ids

KNOWN = ["key", "name", "cost", "año"]
SEEDS = pytest.mark.parametrize("seed", range(12))
TEXTS = ["", "x", 'a "b" \\ c', "line\nbreak", "ñ€😀", "{[,:", "twelve bytes", "thirteen byte"]
SCALARS = [[*TEXTS, "long " * 9], [0, -7, 2**63 - 1, 2**70], [0.1, -2.5e-3, 3], [True, False]]


def some_object(rng, kinds, depth=0):
    found = {}
    for key in rng.sample([*KNOWN, "other", "data"], 6) if rng.random() < 0.2 else [*KNOWN, "data"]:
        if key == "data":
            found[key] = some_object(rng, kinds, depth + 1) if depth < 2 else None
        elif key == "other":
            found[key] = rng.choice([[{"key": 1}, [], "]"], {"deep": {"er": 1}}, {}])
        elif rng.random() < 0.9:
            found[key] = rng.choice([None, *kinds[key]])
    return found


def some_text(rng, kinds):
    separators = rng.choice([(",", ":")] * 4 + [(" ,\t", " : ")])
    value = some_object(rng, kinds)
    return json.dumps(value, separators=separators, ensure_ascii=rng.random() < 0.3)


def parsed(texts):
    parser = json_text.Parser(Vocabulary(KNOWN))
    pulled = parser.pull(texts)
    return pulled.taken.tolist(), parser.frame(pulled, str)


def at_path(record, path):
    for key in path.split("."):
        record = (record or {}).get(key)
    return record


@SEEDS
@pytest.mark.parametrize("as_cells", [False, True])
def test_json_fields_are_those_that_python_finds(seed, as_cells):
    rng = random.Random(seed)
    kinds = {key: rng.choice(SCALARS) for key in KNOWN}
    # The first seed has enough for several threads.
    texts = [some_text(rng, kinds) for _ in range(200)] * (1 if seed else 70)
    indexes, frame = parsed(pl.Series(texts) if as_cells else "\r\n".join(texts).encode())
    assert indexes == list(range(len(texts)))
    flat = [json.loads(text) for text in texts[:200]] * (len(texts) // 200)
    for path in (f"{prefix}{key}" for prefix in ("", "data.", "data.data.") for key in KNOWN):
        expected = [at_path(record, path) for record in flat]
        if 2**70 in expected:
            expected = [None if value is None else str(value) for value in expected]
        assert frame[path].to_list() == expected


@SEEDS
def test_json_that_python_refuses_is_refused(seed):
    rng = random.Random(seed)
    kinds = {key: rng.choice(SCALARS) for key in KNOWN}
    for _ in range(150):
        good = some_text(rng, kinds).encode()
        at = rng.randrange(len(good))
        bad = good[:at] + rng.choice([b"", *(bytes([b]) for b in b'{}[],:"\\0e-\xff\x01')])
        bad += good[at + rng.randrange(2) :]
        try:
            json.loads(bad.decode())
        except ValueError:
            # After a good line, whose keys the parser then expects.
            with pytest.raises(InputError, match=r"^1: "):
                parsed(good + b"\n" + bad)


def test_a_field_of_several_types_is_text():
    lines = (
        f'{{"key": 1, "name": {value}}}' for value in ('"a"', "7", "true", "1.5", "[1]", "null")
    )
    _, frame = parsed("\n".join(lines).encode())
    assert frame["name"].to_list() == ["a", "7", "true", "1.5", "[1]", None]


@SEEDS
def test_iso_times(seed):
    rng, epoch = random.Random(seed), datetime.fromisoformat("1970-01-01")
    for _ in range(200):
        parts = [rng.choice([1900, 2000, 2024, 2026]), *map(rng.randrange, (14, 33, 25, 61, 61))]
        fraction = str(rng.random())[2 : rng.randrange(2, 12)].partition("e")[0]
        whole = "{}-{:02}-{:02}T{:02}:{:02}:{:02}".format(*parts)
        found = native.read_times(pl.Series([f"{whole}.{fraction}".rstrip(".") + "Z"]), None)
        try:
            micros = (datetime(*parts) - epoch) // timedelta(microseconds=1)  # noqa: DTZ001
        except ValueError:
            assert found.problem == (0, "no_time")
        else:
            assert pl.Series(found.micros).to_list() == [micros + int(fraction.ljust(6, "0")[:6])]


@SEEDS
def test_rows_split_as_the_csv_module_splits_them(seed):
    rng = random.Random(seed)
    cells = ['"a,""b""\nc"', '""', "plain", "", "x" * 60, '5"', ' "é"', '"' + 'k"":""' * 40 + '"']

    def line():
        return ",".join(rng.choices(cells, k=rng.randrange(1, 5))) + rng.choice(["\n", "\r\n"])

    for _ in range(60 if seed else 1):
        # The first seed has enough for several threads, some of which start inside a cell.
        text = "".join(line() for _ in range(rng.randrange(1, 9) if seed else 60_000))
        text = text[: rng.randrange(len(text) + 1)] if seed % 2 else text
        split = native.split_rows(text.encode(), ord(","), 4, True)
        reader = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True, strict=True)
        try:
            rows = {number: row for number, row in enumerate(reader) if any(row)}
        except csv.Error:
            assert split.problem[0] == "quoting"
            continue
        assert (split.problem, split.end) == (None, len(text.encode()))
        assert pl.Series(split.rows).to_list() == list(rows)
        expected = [tuple(cell or None for cell in [*row, "", "", ""][:4]) for row in rows.values()]
        assert list(zip(*map(pl.Series, split.columns), strict=True)) == expected


@SEEDS
def test_codes_stand_for_their_rows(seed):
    rng = np.random.default_rng(seed)
    rows = 5000 if seed else 600_000

    def column(values, dtype=None):
        whole = pl.Series([None, *values], dtype=dtype).gather(
            rng.integers(0, len(values) + 1, rows)
        )
        return pl.concat([whole[:7], whole[7:2500], whole[2500:]], rechunk=False)[3:]

    frame = pl.DataFrame(
        [
            column(SCALARS[0]).alias("text"),
            column([True, False]).alias("flag"),
            column(TEXTS, pl.Categorical).alias("category"),
            column([0.5, 0.0]).alias("number"),
        ]
    )
    codes, distinct = dictionary_encode(frame)
    assert distinct[codes].equals(frame) and not distinct.is_duplicated().any()


@pytest.mark.parametrize("rows", [0, 10, 300_000])
def test_repeated_hashes(rows):
    numbers = np.random.default_rng(rows).integers(0, rows + 1, rows, dtype=np.uint64)
    hashes = np.append(numbers * np.uint64(0x9E3779B97F4A7C15), np.zeros(2, np.uint64))
    values, counts = np.unique(hashes, return_counts=True)
    expected = np.flatnonzero(np.isin(hashes, values[counts > 1][1:]))
    chunked = pl.concat([pl.Series(hashes[:3]), pl.Series(hashes[3:])], rechunk=False)
    np.testing.assert_equal(native.repeated_rows(chunked), expected)


@pytest.mark.parametrize("plain", [0, 50])
def test_plain_ids_skip_nothing_that_cleaning_does(plain):
    guid = "5e1f0000-0000-4000-8000-00000000000a"
    odd = [None, "", "-1", "0-0", "n/a", "none", " a7 ", guid.upper(), f"{{{guid}}}", "A@b.c", "1"]
    frame = pl.DataFrame({"id": [guid] * plain + odd + ["op_7"] * plain})
    reader = ChunkReader(Chunk("a", frame, numbered(1, frame.height)), {"id": ["id"]})
    expected = reader.text("id").to_frame().select(real_ids(pl.col("id")))[:, 0]
    assert read_ids(reader, "id").to_list() == expected.to_list()


def test_parquet_hashes_a_guid_with_any_byte_changed_as_its_cleaned_text(tmp_path):
    guid = "5e1f0000-0000-4000-8000-00000000000a"
    for number, letter in enumerate("/09:@AFG`afg- "):
        for at in range(number % 3, 36, 3):
            frame = pl.DataFrame({"id": [guid[:at] + letter + guid[at + 1 :]]})
            frame.write_parquet(tmp_path / "ids.parquet")
            (run,) = native.parquet_runs([tmp_path / "ids.parquet"], 10)
            [(chunks, _)] = run.read([("id", "hashed")])
            cleaned = frame.select(real_ids(pl.col("id").str.strip_chars()))["id"]
            # No chunks means that the reader leaves the id to be cleaned.
            assert chunks or not GUID.fullmatch(frame["id"][0])
            for hashes in chunks:
                assert pl.Series(hashes).to_list() == native.id_hashes(cleaned).tolist()


@SEEDS
def test_distinct_numbers_by_code(seed):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.arange(3000, dtype=np.uint32) % (seed + 1))
    first, second = (pl.Series(rng.integers(-9, 4000, 3000), dtype=pl.Int32) for _ in range(2))
    in_chunks = pl.concat([second[:700], second[700:]], rechunk=False)
    groups = native.distinct_by_code(codes, [first, in_chunks])
    assert [sorted(own) for own in groups] == [
        sorted({*first.to_numpy()[codes == code], *second.to_numpy()[codes == code]})
        for code in range(seed + 1)
    ]
