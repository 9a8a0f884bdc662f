"""A lifelike tenant behind the stand-in, and the `collected` fixture: its folder.

Production is an F64 in East US. Sandbox is an F8 in West Europe, which answers only there.
"""

from functools import cache

import polars as pl
import pytest

import fabcore
from fabcore.collecting import clock, connection
from tests.collecting import stand_in as app
from tests.collecting.power_bi import Credential, PowerBI

DAYS = 21
PAUSED, RESUMED = ("Suspended", "ManuallyPaused"), ("Active", "ManuallyResumed")


def _model(fake, sku, seed, model_gb, region):
    first = (fake.now - DAYS * app.DAY).date()
    work = fabcore.generate(DAYS + 1, sku, operations=600 * DAYS, start=first, seed=seed)
    # Item History knows only the minute of a start.
    work = work.with_columns(pl.col("start").dt.truncate("1m"), pl.col("kind").cast(pl.String))
    work = work.select(
        *("start", "end", "kind", "cu_seconds", "workspace", "item", "item_kind", "operation")
    )
    if region:  # a workspace is on one capacity only
        work = work.with_columns(pl.col("workspace", "item") + " (test)")
    return model_of(fake, work, sku, seed, model_gb, region)


def model_of(fake, work, setup, seed=1, model_gb=1.0, region=None):
    """Return the app as it would record this work, on a SKU or in a scenario."""
    result = fabcore.replay(work, setup, as_recorded=True)
    timeline = result.timeline.filter(~pl.col("paused"))
    overage = result.scenario.overage
    changes = result.timeline.filter(pl.col("paused") != pl.col("paused").shift())
    states = [
        app.state_change(at, *(PAUSED if is_paused else RESUMED))
        for at, is_paused in changes["timepoint", "paused"].rows()
    ]
    work = work.with_columns(
        pl.concat_str("workspace", "item", "operation", "kind", separator="|").alias(app.KEY)
    )
    models = work.filter(pl.col("item_kind").str.contains("(?i)dataset|semantic"))
    models = models.select("workspace", "item").unique(maintain_order=True).with_row_index("n", 1)
    ids = pl.format(f"{seed:08}-0000-4000-8000-{{}}", pl.col("n").cast(pl.String).str.zfill(12))
    window, carried = pl.col("timepoint").alias("Window start time"), "carryforward_cu_seconds"
    tables = {
        app.DETAIL: work.select(
            app.KEY,
            pl.col("cu_seconds").alias("CU (s)"),
            OperationStartTime="start",
            OperationEndTime="end",
            Status=pl.lit("Success"),
            Operations=1,
        ),
        app.MAIN: work.select(
            app.KEY,
            WorkspaceName="workspace",
            ArtifactName="item",
            ArtifactKind="item_kind",
            OperationName="operation",
            UtilizationType=pl.col("kind").str.to_titlecase(),
        ).unique(maintain_order=True),
        app.SERIES: timeline.select(
            window,
            pl.col("base_cu").alias("Base capacity units"),
            pl.lit(0).alias("Auto scale capacity units"),
            *(
                (pl.col(f"{name.lower().replace(' ', '_')}_pct") / 100).alias(f"{name} %")
                for name in ("Interactive delay", "Interactive rejection", "Background rejection")
            ),
            pl.col("overage_cu_seconds").alias("Processed overage"),
            pl.lit(overage.threshold_cu_hours if overage else 0).alias("Overage billing limit"),
            SKU=pl.format("F{}", "base_cu"),
            Interactive="interactive_cu_seconds",
            Background="background_cu_seconds",
        ),
        app.OVERAGE: timeline.select(window, pl.col(carried).alias("Cumulative carry forward")),
        app.EVENTS: pl.DataFrame(states, app.history(20 * app.MINUTE)[app.EVENTS].schema),
        app.SUMMARY: timeline.gather_every(30).select(
            WindowStartTime="timepoint", BaseCapacityUnits="base_cu"
        ),
        app.SIZES: models.select(
            ids.alias("Item Id"), (model_gb / pl.col("n")).alias("Item size (GB)")
        ),
        app.ITEMS: models.select(
            ids.alias("Item Id"), **{"Item name": "item", "Workspace name": "workspace"}
        ),
        "Capacities": app.history(20 * app.MINUTE)["Capacities"],
    }
    return app.Model(fake, tables, needs_region=region)


def lifelike_tenant(fake):
    """Return the models for `PowerBI`, with three weeks of work up to the `Clock`'s now."""
    return {
        app.CAPACITY: _model(fake, "F64", 1, 8.0, None),
        app.OTHER_CAPACITY: _model(fake, "F8", 2, 1.5, "West Europe"),
    }


@pytest.fixture(scope="session")
def collected(tmp_path_factory):
    """What `fabcore collect` wrote at `stand_in.NOW`. Tests share it, so they only read it."""
    return _collected(tmp_path_factory.getbasetemp() / "collected")


@cache  # each module that imports the fixture gets its own
def _collected(folder):
    fake = app.Clock()
    with pytest.MonkeyPatch.context() as patch, PowerBI(lifelike_tenant(fake)) as server:
        patch.setattr(clock, "now", lambda: fake.now)
        patch.setattr(connection, "time", fake)
        run = fabcore.collect_tenant(folder, days=DAYS, credential=Credential(), api_url=server.url)
    assert (run.failures, run.notes) == ((), [])
    return folder
