"""Cases of real demand, from hourly series that lie beside the repository in shared/data/demand.

A case is four weeks of history and the 3 to 13 weeks after them, and one begins every 8 weeks.
"""

from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

CREDIT = (
    "Real demand: Microsoft's cloud-monitoring-dataset, Numenta's NAB, NTU S-Lab's HeliosArtifact "
    "(Jeon et al. 2019) and Fanaee-T and Gama's bike rentals (2013)."
)
SERIES = Path(__file__).parents[2] / "shared" / "data" / "demand" / "hourly.parquet"
# The model's constants were fitted to these. The others were held out.
FITTED = {"bikes-casual", "taxi", "server-group", *(f"purchases-{n}" for n in (2, 4, 6))}
FITTED |= {f"mentions-{name}" for name in ("aapl", "crm", "fb", "ibm", "pfe")}
WEEK = timedelta(weeks=1)


class Case(NamedTuple):
    """Operations over whole `weeks` from `first`. The first four are the history."""

    name: str
    rows: pl.DataFrame
    first: datetime
    weeks: int

    def between(self, first_week, end_week):
        span = self.first + first_week * WEEK, self.first + end_week * WEEK
        return self.rows.filter(pl.col("start").is_between(*span, closed="left"))


def operations(hours, mean_cu):
    """Return a third of each hour as twelve interactive rows, and the rest as a background one."""
    cost = pl.col("demand") * mean_cu * 3600
    minutes = pl.DataFrame({"minute": range(0, 60, 5)})
    start = pl.col("hour") + pl.duration(minutes="minute")
    interactive = hours.join(minutes, how="cross").select(
        start=start,
        end=start + timedelta(seconds=10),
        kind=pl.lit("interactive"),
        cu_seconds=cost / 36,
    )
    background = hours.select(
        start="hour",
        end=pl.col("hour") + timedelta(minutes=55),
        kind=pl.lit("background"),
        cu_seconds=cost * 2 / 3,
    )
    rows = pl.concat([interactive, background]).filter(pl.col("cu_seconds") > 0).sort("start")
    return rows.with_columns(pl.col("cu_seconds").round(3))


def cases(path=SERIES):
    """Yield the cases, each with a history that loads an F64 by 30 to 60%.

    The file has the columns `series`, `hour` and `demand`.
    """
    table = pl.read_parquet(path).with_columns(pl.col("hour").dt.replace_time_zone("UTC"))
    random = np.random.default_rng(0)
    for (name,), hours in table.sort("series", "hour").group_by("series", maintain_order=True):
        begins = (hours["hour"][0] + timedelta(hours=23)).replace(hour=0)
        weeks = (hours["hour"][-1] + timedelta(hours=1) - begins) // WEEK
        length = min(weeks, 17)
        for week in range(0, weeks - length + 1, 8):
            first = begins + week * WEEK
            own = hours.filter(
                pl.col("hour").is_between(first, first + length * WEEK, closed="left")
            )
            history = own.filter(pl.col("hour") < first + 4 * WEEK)["demand"].mean()
            rows = operations(own, random.uniform(0.3, 0.6) * 64 / history)
            yield Case(name, rows, first, length)
