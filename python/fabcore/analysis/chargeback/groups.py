"""Cost centres: which workspaces belong to each, and by what percent."""

from collections import defaultdict
from collections.abc import Mapping

import polars as pl

from fabcore._files import Options, SourceLike, list_sources, read_chunks
from fabcore.analysis.chargeback.splitting import AMOUNTS
from fabcore.errors import InputError
from fabcore.telemetry import Names

COST_CENTRE = "cost_centre"
UNMAPPED = "(unmapped)"
Groups = SourceLike | Mapping[str, str | Mapping[str, float]]
_FIELDS = {
    "workspace": ("Workspace", "Workspace name", "Workspace Id"),
    COST_CENTRE: ("Cost centre", "Cost center"),
    "pct": ("Percent", "Percentage", "%", "pct", "Share", "Share %", "share_pct", "Split"),
}
# Three times 33.33 is meant to be the whole.
_ROUNDING = 0.001


def _percents(groups: Groups, known: Names) -> dict[str, dict[str, float | None]]:
    if isinstance(groups, Mapping):
        splits = {n: own if isinstance(own, Mapping) else {own: ""} for n, own in groups.items()}
        rows = [tuple(map(str, (n, *part))) for n, own in splits.items() for part in own.items()]
        groups = pl.DataFrame(rows, list(_FIELDS), orient="row")
    percents: dict[str, dict[str, float | None]] = defaultdict(dict)
    sources = list_sources(groups).sources
    for reader in (each for own in sources for each in read_chunks(own, _FIELDS, Options())):
        if "workspace" not in reader or COST_CENTRE not in reader:
            problem = 'it needs the columns "Workspace" and "Cost centre"'
            raise InputError(f"{reader.chunk.name}: {problem}")
        columns = reader.text("workspace"), reader.text(COST_CENTRE), reader.number("pct", 1)
        reader.refuse(~columns[2].is_between(0, 100), "pct", "use a percent from 0 to 100")
        for row, (typed, centre, pct) in enumerate(zip(*columns, strict=True)):
            for name in known.aliases.get(typed.lower(), ()) if typed and centre else ():
                own = percents[name]
                if own.setdefault(centre, pct) != pct or (len(own) > 1 and None in own.values()):
                    advice = 'to split it, give each cost centre one row with a "Percent"'
                    earlier = f'an earlier row puts {name} in "{next(iter(own))}"'
                    reader.fail(row, COST_CENTRE, f"{earlier}; {advice}")
    return percents


def with_cost_centres(usage: pl.DataFrame, groups: Groups, known: Names) -> pl.DataFrame:
    """Return the usage with a row for each cost centre's part. Names match ignoring case."""
    if not (percents := _percents(groups, known)):
        raise InputError("it gives no workspace of the telemetry a cost centre", parameter="groups")
    sums = [sum(filter(None, own.values())) for own in percents.values()]
    # A spreadsheet stores a cell that shows 60% as 0.6.
    whole = 1 if max(sums) <= 1 + _ROUNDING else 100
    shares = []
    for name, own in percents.items():
        parts = {centre: 1 if pct is None else pct / whole for centre, pct in own.items()}
        if (total := sum(parts.values())) > 1 + _ROUNDING:
            problem = 'the parts of "{name}" add up to {sum:g}%; use at most 100%'
            raise InputError(problem, "over_100", parameter="groups", name=name, sum=100 * total)
        parts |= {UNMAPPED: 1 - total} if total < 1 - _ROUNDING else {}
        shares += [(name, centre, part / sum(parts.values())) for centre, part in parts.items()]
    table = pl.DataFrame(shares, ["workspace", COST_CENTRE, "share"], orient="row")
    return usage.join(table, on="workspace", how="left").with_columns(
        pl.col(AMOUNTS) * pl.col("share").fill_null(1), pl.col(COST_CENTRE).fill_null(UNMAPPED)
    )
