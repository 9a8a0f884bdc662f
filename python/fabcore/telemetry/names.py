"""Capacities, workspaces and items: known by id where there is one, shown by their latest name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fabcore._util import dictionary_encode
from fabcore.errors import InputError, suggestion
from fabcore.telemetry.ids import GUID
from fabcore.telemetry.schema import conform
from fabcore.timepoints import TIME
from fabcore.wording import listed

# The columns that say which one a row belongs to. An item's name holds only in its workspace.
NAMING = {
    "capacity": ("capacity", "capacity_id"),
    "workspace": ("workspace", "workspace_id"),
    "item": ("item", "item_id", "workspace"),
}
_Key = tuple[str | None, str | None, str | None]
_Scan = Callable[[Sequence[str]], Iterable[pl.DataFrame]]
_TIMES = ("start", "timepoint", "at", "date", "submitted")


def _is_guid(name: str) -> bool:
    return len(name) == 36 and bool(GUID.fullmatch(name))


def _encoded(frame: pl.DataFrame, columns: Sequence[str]) -> tuple[NDArray[np.uint32], list[_Key]]:
    """Return a code per row, and each code's name, id and place."""
    if not (present := [name for name in columns if name in frame.columns]):
        return np.zeros(frame.height, np.uint32), [(None, None, None)]
    codes, distinct = dictionary_encode(frame[present])
    three = dict.fromkeys([*columns, "no place"][:3], pl.String())
    return codes, conform(distinct, three).rows()


class Names:
    """The things of one kind in an input. `scan` yields its rows with the columns asked for.

    `directory` has names by id, for those that the rows leave unnamed.
    """

    def __init__(
        self, column: str, scan: _Scan, has_ids: bool = True, directory: Mapping[str, str] = {}
    ) -> None:
        # An item's workspace only serves to find the id that goes with its name.
        self._column, self._columns = column, NAMING[column][: None if has_ids else 2]
        frames = (frame for frame in scan(self._columns) if frame.height)
        keys = {key for frame in frames for key in _encoded(frame, self._columns)[1]}
        self._ids = {id_ for _, id_, _ in keys if id_}
        self._ids_named: dict[tuple[str | None, str | None], set[str]] = defaultdict(set)
        names_of: dict[str | None, set[str]] = defaultdict(set)
        for key in keys:
            if (name := key[0]) and (id_ := key[1]) and name.lower() != id_.lower():
                self._ids_named[self._folded(name), key[2]].add(id_)
                names_of[id_].add(name)
        for unnamed in set(map(self._id, keys)) - names_of.keys():
            if unnamed and unnamed in directory:
                names_of[unnamed].add(directory[unnamed])
        is_renamed = any(len(names) > 1 for names in names_of.values())
        seen = self._last_seen(scan) if is_renamed else {}
        latest = {
            id_: max(sorted(names), key=lambda name: seen.get((name, id_), 0))
            for id_, names in names_of.items()
        }
        holders = Counter(map(self._folded, latest.values()))
        self._shown = {
            id_: name if holders[self._folded(name)] == 1 else f"{name} ({id_})"
            for id_, name in latest.items()
        }

        spellings = sorted({key[0] or key[1] or "" for key in keys}, reverse=True)
        self._spelling = {self._folded(name): name for name in spellings}
        self._meaning = {key: self._resolved(key) for key in keys}
        self.shown = sorted({name for name in self._meaning.values() if name})
        if column == "capacity" and self.shown and (None, None, None) in keys:
            # A list of capacities also has those that the usage is not about.
            timed = (f for f in scan([*self._columns, "start"]) if {*_TIMES} & {*f.columns})
            meant = (self._meaning[key] for f in timed for key in _encoded(f, self._columns)[1])
            if len(own := sorted({*filter(None, meant)}) if self.shown[1:] else self.shown) > 1:
                raise InputError(
                    f"some rows name no capacity, while the input has {len(own)}:"
                    f' {listed(own)}; add a column "capacity", or read one at a time'
                )
            self._meaning[None, None, None] = min(own, default=None)
        self._changes = any(key[0] != meant for key, meant in self._meaning.items())

    def _folded(self, name: str) -> str:
        return name.lower() if self._column == "capacity" or _is_guid(name) else name

    def _id(self, key: _Key) -> str | None:
        name, id_, _ = key
        return id_ or (name.lower() if name and _is_guid(name) else None)

    def _last_seen(self, scan: _Scan) -> dict[tuple[str | None, ...], int]:
        """Return the place of each name and id, in the order of their latest sightings."""
        keys = self._columns[:2]
        types = dict.fromkeys(keys, pl.String()) | dict.fromkeys(_TIMES, TIME)
        groups = (conform(f, types).group_by(keys, maintain_order=True) for f in scan([*types]))
        lasts = pl.concat(each.agg(last=pl.coalesce(_TIMES).max()) for each in groups)
        ordered = lasts.sort("last", maintain_order=True).drop("last")
        return {key: place for place, key in enumerate(ordered.rows())}

    def _resolved(self, key: _Key) -> str | None:
        """Return the name to show for a row."""
        name, id_ = key[0], self._id(key)
        if id_ is None and name is not None:
            linked = {name} & self._ids or self._ids_named.get((self._folded(name), key[2]), set())
            id_ = min(linked) if len(linked) == 1 else None
        own = name or id_
        return self._shown.get(id_) or (own and self._spelling[self._folded(own)])

    def applied(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return rows of the input with the name that is shown for each."""
        is_named = self._column == "capacity" or {*self._columns[:2]} & {*frame.columns}
        if not (self._changes and is_named and frame.height):
            return frame
        codes, keys = _encoded(frame, self._columns)
        shown = pl.Series(self._column, [self._meaning[key] for key in keys], pl.String)
        return frame.with_columns(shown.cast(pl.Categorical).gather(pl.Series(codes)))

    @cached_property
    def aliases(self) -> dict[str, set[str]]:
        """For every name and id that the input has, in lower case, the names that are shown."""
        meanings = defaultdict(set)
        for (name, id_, _), shown in self._meaning.items():
            for alias in filter(None, (name, id_, shown)) if shown else ():
                meanings[alias.lower()].add(str(shown))
        return dict(meanings)

    def meant_by(self, typed: str) -> list[str]:
        """Return the things that a user's word stands for: a name, a former name, or an id."""
        if typed in self.shown:
            return [typed]
        # A name with its id added stays valid when its namesake is no longer in the data.
        within = typed.removesuffix(")").rpartition(" (")[2].lower()
        by_id = self.aliases.get(within, ()) if within in map(str.lower, self._ids) else ()
        return sorted(self.aliases.get(typed.strip().lower()) or by_id)

    def chosen(self, typed: str | None, among: list[str]) -> list[str]:
        """Return those of some names that an option stands for, or all of them for None."""
        if typed is None:
            return among
        meant = {typed, *self.meant_by(str(typed))}
        if not (names := [name for name in among if name in meant]):
            hint = suggestion(str(typed), among) or f" It has {listed(among, 10) or 'no names'}."
            problem = f'the telemetry has no {self._column} "{typed}".{hint}'
            raise InputError(problem, parameter=self._column)
        return names

    def counterpart(self, shown: str, other: "Names") -> str | None:
        """Return the name in another input of what is shown here as `shown`."""
        own = (alias for alias, names in self.aliases.items() if shown in names)
        meanings = {name for alias in own for name in other.aliases.get(alias, ())}
        return min(meanings) if len(meanings) == 1 else None
