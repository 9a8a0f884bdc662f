"""Which rows of a series are a sample of it, where a table may hold both."""

import polars as pl

_MINUTE_US = 60_000_000
# The Metrics app keeps one peak of each such stretch.
_STRETCH_US = 6 * _MINUTE_US
# Fewer lone rows than this are more likely what is left between gaps.
_FEWEST_SAMPLES = 4
_KEY = ["series", "time"]


def _in_sparse_run(rows: pl.DataFrame) -> pl.Series:
    """Whether each row is one of several in succession that stand alone in time."""
    time, is_next_series = pl.col("time"), pl.col("series").rle_id().diff() != 0
    rows = rows.with_columns(
        cluster=((time.diff().abs() > _MINUTE_US) | is_next_series).fill_null(True).cum_sum(),
        stretch=time // _STRETCH_US,
    )
    # Two peaks may be neighbours, and a peak may touch the end of a full series.
    is_lone = (pl.len().over("cluster") <= 2) | (pl.len().over("cluster", "stretch") == 1)
    rows = rows.with_columns(is_lone=is_lone).with_columns(run=pl.col("is_lone").rle_id())
    is_sparse = pl.col("is_lone") & (pl.len().over("series", "run") >= _FEWEST_SAMPLES)
    return rows.select(is_sparse).to_series()


def is_sample(times: pl.Series, series: pl.Series) -> pl.Series:
    """For rows in the file's order. `series` names the series that each belongs to."""
    rows = pl.DataFrame({"series": series.fill_null(""), "time": times.to_physical()})
    moments = rows.unique().sort(_KEY)
    full = moments.filter(~_in_sparse_run(moments))
    steps = full.select(pl.col("time").diff().over("series")).to_series()
    if (steps > _MINUTE_US).sum() * 2 > steps.count():
        full = full.clear()
    rows = rows.with_row_index().sort("series", "index")
    # Where the two overlap, only its neighbours in the file tell a peak from its full twin.
    rows = rows.with_columns(is_sparse=_in_sparse_run(rows))
    rows = rows.filter(~pl.col("is_sparse") | pl.col("is_sparse").all().over(_KEY))
    kept = rows.join(full, on=_KEY, how="semi")["index"]
    return pl.repeat(True, len(times), eager=True).scatter(kept, False)
