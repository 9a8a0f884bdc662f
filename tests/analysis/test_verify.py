"""The answer of `verify` in every format. tests/ledger/test_series.py has its comparisons."""

import polars as pl
import pytest

from fabcore import InputError, replay, verify
from tests.telemetry.test_coverage import at, work

WORK = pl.concat([work([0], [12], capacity=name) for name in "ab"])
SERIES = replay(WORK, "F2").timeline
OFF = SERIES.with_columns(pl.col("interactive_cu_seconds") * 0.9)


def test_command(cli, tmp_path, monkeypatch, golden, golden_json):
    monkeypatch.chdir(tmp_path)
    WORK.write_csv("work.csv")
    OFF.write_csv("off.csv")
    arguments = ("verify", "work.csv", "--against", "off.csv", "--capacity", "a")
    ran = cli(*arguments, "--local-time", "Asia/Tokyo")
    assert ran.exit_code == 1 and "21:00:30 Asia/Tokyo" in ran.stdout and "UTC" not in ran.stdout
    golden("verify", ran.stdout)
    golden_json("verify", cli(*arguments, "--json").stdout)


@pytest.mark.parametrize(
    ("series", "words"),
    [
        (SERIES, "matches the series on 22 timepoints"),
        (OFF, "Replay differs from Fabric"),
        (SERIES.filter(capacity="a"), "no series for b"),
        (SERIES.with_columns(pl.col("timepoint") + (at(5) - at(0))), "Nothing is left to compare"),
    ],
)
def test_each_verdict(rendered, series, words):
    assert words in rendered(verify(WORK, series))


def test_what_cannot_be_compared():
    with pytest.raises(InputError, match="against: the series is of c, but"):
        verify(WORK, SERIES.filter(capacity="a").with_columns(capacity=pl.lit("c")))
    with pytest.raises(InputError, match="tolerance_pct"):
        verify(WORK, SERIES, -1)
