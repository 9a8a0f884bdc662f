"""Where an event's workspace name alone would mislead, its id settles it."""

import polars as pl

from fabcore.telemetry.parsed import ParsedRows

ID = "_workspace_id"
# Other workspaces' names are unique in a tenant.
_PERSONAL = "my workspace"


def _new_names(pairs: pl.DataFrame) -> pl.DataFrame:
    name, id_ = pl.col("workspace"), pl.col(ID)
    # A row with no name goes by its id until here.
    known = name.filter(name != id_)
    only_name = pl.when(known.len() == 1).then(known.first()).over(ID)
    named = pairs.with_columns(
        new=pl.when(name == id_).then(only_name.fill_null(id_)).otherwise(name)
    )
    new = pl.col("new")
    is_shared = (new.str.to_lowercase() == _PERSONAL) & (id_.n_unique().over("new") > 1)
    told_apart = pl.when(is_shared).then(pl.format("{} ({})", new, id_)).otherwise(new)
    return named.with_columns(new=told_apart).filter(new != name)


def unify(parts: list[ParsedRows]) -> None:
    """Name the rows that other rows can name, and keep personal workspaces apart."""
    parts = [part for part in parts if ID in part.frame.columns]
    if not parts:
        return
    pairs = pl.concat(part.frame["workspace", ID].unique().cast(pl.String) for part in parts)
    changes = _new_names(pairs.drop_nulls().unique())
    olds = changes.select(pl.concat_str("workspace", ID)).to_series()
    name = pl.col("workspace").cast(pl.String)
    key = pl.concat_str(name, pl.col(ID).cast(pl.String))
    for part in parts:
        if changes.height:
            renamed = key.replace_strict(olds, changes["new"], default=name)
            part.frame = part.frame.with_columns(workspace=renamed.cast(pl.Categorical))
        part.frame = part.frame.drop(ID)
