"""What the names and dates in a scenario mean in one telemetry."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from typing import Any

import numpy as np
import polars as pl

from fabcore._ledger.columns import Mask
from fabcore.errors import InputError, suggestion
from fabcore.experiences import traits
from fabcore.scenario import Scenario, Selection, check_names, named_skus, named_workspaces
from fabcore.telemetry import TELLING_EXPERIENCE, UNNAMED_CAPACITY, Telemetry
from fabcore.wording import Caveat, Weight, shown_zone

_KNOWN_BY_ID = ("capacity", "workspace", "item")


def columns_read(selections: Iterable[Selection]) -> list[str]:
    """Return the columns of the operations that the selections choose by."""
    columns = dict.fromkeys(column for each in selections for column in each.chosen_by)
    return list(columns | dict.fromkeys(TELLING_EXPERIENCE if "experience" in columns else ()))


def _names(column: str, row: dict[str, Any]) -> list[str]:
    """Return what a user may call a row in one column."""
    names = [row.get(column) or (UNNAMED_CAPACITY if column == "capacity" else None)]
    if column == "experience":
        named = traits(*map(row.get, TELLING_EXPERIENCE))
        names += [named.experience, named.category]
    return [name for name in names if name]


def having_names(telemetry: Telemetry, names: dict[str, str], labels: pl.DataFrame) -> Mask:
    """Return which rows of `labels` have, in each column, the name that a user typed."""
    holds = np.ones(labels.height, np.bool_)
    for column, typed in names.items():
        shown = telemetry.names(column).meant_by(typed) if column in _KNOWN_BY_ID else []
        meant = {name.lower() for name in shown or [typed.strip()]}
        rows = labels.select(TELLING_EXPERIENCE if column == "experience" else column).to_dicts()
        holds &= [any(name.lower() in meant for name in _names(column, row)) for row in rows]
    return holds


def rows_chosen(telemetry: Telemetry, selections: Sequence[Selection], zone: tzinfo) -> list[Mask]:
    """Return for each selection which operations have its names and start within its dates."""
    parts: list[list[Mask]] = [[] for _ in selections]
    for codes, labels, values in telemetry.coded(["kind", *columns_read(selections)], ["start"]):
        starts = values["start"].dt.epoch("us").to_numpy()
        for own, each in zip(parts, selections, strict=True):
            since, until = each.span_micros(zone)
            is_named = having_names(telemetry, each.chosen_by, labels)[codes]
            own.append(is_named & (since <= starts) & (starts < until))
    return [np.concatenate(own) for own in parts]


def capacity_named(telemetry: Telemetry, typed: str, new: Iterable[str] = ()) -> str:
    """Return the name that a replay shows for a capacity: recorded, or else among the `new`."""
    same = (name.strip() for name in sorted(new) if name.strip().lower() == typed.strip().lower())
    return next(iter([*telemetry.names("capacity").meant_by(typed), *same, typed.strip()]))


def workspaces_named(telemetry: Telemetry, typed: Iterable[str]) -> list[str]:
    """Return the workspaces that are meant. A name that is not recorded may be an addition's."""
    return [n for each in typed for n in telemetry.names("workspace").meant_by(each) or [each]]


def moves_of(telemetry: Telemetry, placement: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Return the capacity that each placed workspace moves to."""
    return {
        workspace: capacity_named(telemetry, target, dict(placement).values())
        for typed, target in placement
        for workspace in workspaces_named(telemetry, [typed])
    }


def _misses(telemetry: Telemetry, scenario: Scenario) -> Iterator[tuple[str, str, str, set[str]]]:
    """Yield the key, column and text of each name that matches nothing, and the known names."""
    workload = scenario.workload
    likes = {f"workload.additions[{n}].like": [a.like] for n, a in enumerate(workload.additions)}
    added = {each.name for each in workload.additions}
    for key, names in (named_workspaces(scenario) | likes).items():
        for name in filter(None, names):
            workspaces = telemetry.names("workspace")
            if not workspaces.meant_by(name) and (name not in added or key in likes):
                yield key, "workspace", name, set(workspaces.shown)
    # An addition makes a new capacity only if it has work within the data's period.
    homes = {*telemetry.names("capacity").shown, *scenario.placement.values(), UNNAMED_CAPACITY}
    for n, new in enumerate(workload.additions):
        is_new = new.capacity and capacity_named(telemetry, new.capacity, homes) not in homes
        dates = [Selection(start=new.start, end=new.end)]
        if is_new and not np.any(rows_chosen(telemetry, dates, shown_zone())):
            yield f"workload.additions[{n}].capacity", "capacity", str(new.capacity), homes
    edits = ((f"workload.edits[{n}]", each) for n, each in enumerate(workload.edits))
    unusual = ((f"calendar.unusual[{n}]", each) for n, each in enumerate(scenario.calendar.unusual))
    for key, each in (*edits, *unusual):
        frames = telemetry.coded(["kind", *columns_read([each])])
        labels = pl.concat(frame.labels for frame in frames).unique()
        if having_names(telemetry, each.chosen_by, labels).any():
            continue
        for column, typed in each.chosen_by.items():
            if not having_names(telemetry, {column: typed}, labels).any():
                seen = {name for row in labels.to_dicts() for name in _names(column, row)}
                yield f"{key}.{column}", column, typed, seen
                break
        else:
            together = " / ".join(each.chosen_by.values())
            yield key, "operation with all of these names:", together, set()


def unmatched(telemetry: Telemetry, scenario: Scenario, is_saved_plan: bool) -> Iterator[Caveat]:
    """Yield a note for each name that matches nothing, or raise if it looks like a mistake.

    A saved plan's names were right when it was made. In any scenario an item may be gone since,
    unless the telemetry has one that is spelled nearly alike.
    """
    for key, column, typed, known in _misses(telemetry, scenario):
        if not is_saved_plan and (column != "item" or not known or suggestion(typed, known)):
            check_names([typed], known, key, column)
        template = 'The telemetry has no {column} "{name}", so the scenario\'s {key} has no effect.'
        yield Caveat("name_unmatched", template, Weight.WARNING, key=key, column=column, name=typed)


def needs_operations(key: str, reason: str) -> InputError:
    problem = (
        f"this needs operations, and the input is a series, which {reason}. "
        "Use capacity operation events or the Metrics app's Item History."
    )
    return InputError(problem, parameter=key)


def check_controls(telemetry: Telemetry, scenario: Scenario, on_series: bool) -> None:
    """Refuse the controls that need more than a series has, or else than the operations have."""
    workload, who = scenario.workload, "does not say who used what"
    what = "does not say which experience or category used what"
    # Beside a series, these apply to the capacities that have operations.
    is_moved = scenario.placement and not (on_series and telemetry.has_operations)
    is_edited = any(set(edit.chosen_by) - {"capacity"} for edit in workload.edits)
    for key, is_used, columns, reason in [
        ("interactive_window", scenario.interactive_window, [], "is already smoothed"),
        ("placement", is_moved, ["workspace"], who),
        ("workspace_limit", scenario.workspace_limit, ["workspace"], who),
        ("workload.without_workspaces", workload.without_workspaces, ["workspace"], who),
        ("workload.edits", is_edited and not telemetry.has_operations, [], who),
        ("sku", "F0" in named_skus(scenario), [], what),
        ("on_demand", scenario.on_demand, TELLING_EXPERIENCE, what),
    ]:
        if is_used and on_series:
            raise needs_operations(key, reason)
        if is_used and columns and not set(columns) & set(telemetry.columns):
            raise InputError(f"the operations have no {' or '.join(columns)} column", parameter=key)
