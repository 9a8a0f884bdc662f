"""The report of a replay, and the parts that a plan's report shares with it."""

import hashlib
from base64 import b64encode
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any

from markupsafe import Markup

from fabcore._ledger import Replay
from fabcore.analysis.replay import bill_table, items_table, stages_table, summary_table
from fabcore.answers import Grid, grid_of, html_of
from fabcore.report.charts import Charts, worst_capacities
from fabcore.report.episodes import worst_episodes
from fabcore.report.headlines import replay_headline
from fabcore.report.heat_map import heat_map
from fabcore.report.nearby import nearby_setups
from fabcore.throttling import DELAY_SECONDS, GAUGES

MOST_CAPACITIES = 200
_MOST_ITEMS = 500
_OWN_SCRIPTS = ("samples.js", "timeline.js", "page.js", "items.js")


def replay_page(replay: Replay) -> str:
    items = items_table(replay, _MOST_ITEMS)
    return page_of(
        "replay.html",
        {"": replay},
        item_table=items and grid_of(items),
        headline=replay_headline(replay),
        options=nearby_setups(replay),
        stages=grid_of(stages_table(replay)),
        capacities=_capacities(replay),
        as_recorded=replay.as_recorded,
        at_least=replay.summary["at_least"].any(),
        notes=[caveat.sentence for caveat in replay.caveats],
        heat_map=heat_map(replay),
    )


def page_of(
    template: str, replays: Mapping[str, Replay], more_scripts: Sequence[str] = (), **context: Any
) -> str:
    """Return a page with the charts, episodes, bills and assumptions of some replays."""
    own = resources.files("fabcore.report") / "templates"
    scripts = [
        (resources.files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
        "\n".join((own / name).read_text("utf-8") for name in (*_OWN_SCRIPTS, *more_scripts)),
    ]
    # The page's policy lets only scripts with these digests run.
    digests = (b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    figures = (column for replay in replays.values() for column in replay.summary)
    charts = Charts(replays)
    return html_of(
        "fabcore.report",
        template,
        scripts=map(Markup, scripts),
        digests=map(Markup, digests),
        charts=charts,
        data=charts.data,
        gauges=GAUGES,
        delay_seconds=DELAY_SECONDS,
        arose={column.name for column in figures if column.dtype.is_numeric() and column.sum()},
        episodes=[worst_episodes(replay, name) for name, replay in replays.items()],
        bills={
            name: grid_of(bill_table(replay), replay.scenario.prices.currency)
            for name, replay in replays.items()
        },
        scenarios={name: replay.scenario for name, replay in replays.items()},
        **context,
    )


def _capacities(replay: Replay) -> Grid | None:
    if (count := replay.summary.height) == 1:
        return None
    table = summary_table(worst_capacities(replay.summary), MOST_CAPACITIES)
    title = f"The {MOST_CAPACITIES} most throttled of {count:,} capacities"
    grid = grid_of(table, replay.scenario.prices.currency)
    return grid._replace(title=title if count > MOST_CAPACITIES else "Capacities")
