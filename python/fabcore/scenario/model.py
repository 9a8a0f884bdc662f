"""The scenario itself: to and from TOML, and in a few words."""

import os
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import asdict, astuple, force_setattr

from fabcore import skus
from fabcore._util import encoding_of, write_text
from fabcore.errors import InputError
from fabcore.scenario import checks, sections
from fabcore.scenario.conversion import converted, parsed_toml, refuse_unknown
from fabcore.scenario.sections import F_CONTROLS, RECORDED, CapacitySetup, ScenarioKeys
from fabcore.wording import counted, listed

_MAX_FILE_BYTES = 10_000_000
# A label counts the changes or capacities beyond these.
_MOST_ENTRIES = 4


class Scenario(ScenarioKeys, frozen=True):
    """A setup to replay. Its tables may be given as dicts, with the keys of the scenario file.

    A `sku` of "recorded" follows the SKUs and pauses that the telemetry records.

    >>> Scenario("f64", overage={"threshold_pct": 25}).label
    'F64, overage 25%'
    """

    def __post_init__(self) -> None:
        for name, value in asdict(converted(self, ScenarioKeys)).items():
            force_setattr(self, name, value)
        checks.check(self)
        for name, own in self.capacities.items():
            try:
                self.with_setup(own)
            except InputError as error:
                error.parameter = f"capacities.{name}.{error.parameter}"
                raise

    def __hash__(self) -> int:
        tables = (frozenset(t.items()) if isinstance(t, dict) else t for t in astuple(self))
        return hash(tuple(tables))

    def with_setup(self, own: CapacitySetup) -> "Scenario":
        """Return what holds on a capacity with that setup. It inherits only what its SKU can do."""
        keys = _given(own)
        if (sku := skus.find(own.sku or "")) and not sku.has_controls:
            keys = dict.fromkeys((*F_CONTROLS, "changes", "schedule")) | keys
        shared = ["cu_hour", "f_cu_hour", "currency"]
        given = _given(own.prices) if own.prices else {}
        shared += [] if "cu_hour" in given else ["monthly", "end"]
        keys["prices"] = {name: getattr(self.prices, name) for name in shared} | given
        growth = ("growth_pct", "growth_pct_per_month")
        keys["workload"] = {name: getattr(self.workload, name) for name in growth}
        return self.replace(**keys, capacities=None, placement=None, expected=None)

    @property
    def own_setups(self) -> dict[str, "Scenario"]:
        """What holds on the capacities that differ in more than their price and region."""
        own = self.capacities.items()
        return {n: self.with_setup(s) for n, s in own if _given(s).keys() - {"prices", "region"}}

    @property
    def label(self) -> str:
        """The setup in a few words."""
        workload, prices, window = self.workload, self.prices, self.interactive_window
        general = ", ".join(_setup(self))
        own = [_on(name, *_setup(setup)) for name, setup in self.own_setups.items()]
        # A renewal follows what it renews, so only what is held at one time adds up.
        reserved_cu = max([0, *(prices.reserved_on(r.start or date.min) for r in prices.held)])
        parts = (
            *own[:_MOST_ENTRIES],
            own[_MOST_ENTRIES:] and f"{len(own) - _MOST_ENTRIES} more",
            (general != "the recorded SKUs" and f"any other on {general}") if own else general,
            self.placement and f"{counted(len(self.placement), 'workspace')} moved",
            reserved_cu and f"{reserved_cu} CU reserved",
            workload.growth_pct and f"growth {workload.growth_pct:g}%",
            workload.without_workspaces and f"without {listed(workload.without_workspaces)}",
            workload.edits and counted(len(workload.edits), "edit"),
            workload.additions and f"plus {listed([each.name for each in workload.additions])}",
            workload.merge_capacities and "merged",
            window and f"interactive work smoothed over {window / 2:g} minutes",
        )
        return ", ".join(str(part) for part in parts if part)

    def replace(self, **keys: Any) -> "Scenario":
        """Return a copy with some keys or whole tables replaced."""
        return self.from_dict(asdict(self) | keys)

    @classmethod
    def from_dict(cls, keys: Mapping[str, Any]) -> "Scenario":
        refuse_unknown(keys, cls.__struct_fields__)
        return cls(**{"sku": None, **keys})  # type: ignore[arg-type]

    @classmethod
    def from_toml(cls, path: str | os.PathLike[str]) -> "Scenario":
        """Read a scenario file."""
        try:
            with Path(path).expanduser().open("rb") as file:
                data = file.read(_MAX_FILE_BYTES + 1)
            if len(data) > _MAX_FILE_BYTES:
                raise InputError("it is larger than a scenario file can be (10 MB)")
            if (encoding := encoding_of(data)) is None:
                raise InputError("it is not a text file")
            return cls.from_dict(parsed_toml(data.decode(encoding).removeprefix("\ufeff")))
        except OSError as error:
            raise InputError(f"{path}: cannot read it: {error.strerror}") from error
        except RecursionError:
            raise InputError(f"{path}: its tables are nested too deeply") from None
        except InputError as error:
            error.parameter = ": ".join(filter(None, (str(path), error.parameter)))
            raise

    def to_toml(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the scenario file's text, and write it to `path` if given."""
        text = msgspec.toml.encode(self).decode()
        if path is not None:
            write_text(text, path)
        return text


ScenarioLike = Scenario | skus.Sku | str | os.PathLike[str] | Mapping[str, Any] | None


def as_scenario(scenario: ScenarioLike) -> Scenario:
    """Return the scenario for a SKU, a dict, the path of a TOML file, or None for "recorded"."""
    if isinstance(scenario, Scenario):
        return scenario
    if isinstance(scenario, Mapping):
        return Scenario.from_dict(scenario)
    if isinstance(scenario, os.PathLike) or str(scenario).lower().endswith(".toml"):
        return Scenario.from_toml(str(scenario))
    return Scenario.from_dict({"sku": RECORDED if scenario is None else scenario})


def as_scenarios(scenarios: Iterable[ScenarioLike]) -> list[Scenario]:
    is_one = isinstance(scenarios, str | Scenario | Mapping | skus.Sku | os.PathLike)
    given = [as_scenario(each) for each in ([scenarios] if is_one else scenarios)]  # type: ignore[arg-type]
    if not given:
        raise InputError("give at least one", parameter="scenarios")
    return given


def _given(table: msgspec.Struct) -> dict[str, Any]:
    return {key: value for key, value in asdict(table).items() if value is not None}


def _setup(scenario: ScenarioKeys) -> list[str]:
    overage, surge, limit = scenario.overage, scenario.surge_protection, scenario.workspace_limit
    pct, entries = overage and overage.threshold_pct, len(scenario.changes + scenario.schedule)
    timed = [f"{_effect(each)} at {each.at:%Y-%m-%d %H:%M}" for each in scenario.changes]
    parts = (
        "the recorded SKUs" if scenario.sku == RECORDED else scenario.sku,
        pct is not None and f"overage {pct:g}%",
        overage and pct is None and f"overage {overage.threshold_cu_hours:.10g} CU-hours",
        surge and f"surge protection {surge.rejection_pct:g}/{surge.recovery_pct:g}%",
        limit and f"workspace limit {limit.daily_pct:g}%",
        scenario.on_demand and f"{' + '.join(scenario.on_demand.experiences)} on demand",
        scenario.autoscale and f"autoscale up to {scenario.autoscale.max_sku}",
        *([counted(entries, "change")] if entries > _MOST_ENTRIES else timed + _schedule(scenario)),
    )
    return [str(part) for part in parts if part]


def _on(capacity: str, sku: str, *controls: str) -> str:
    return f"{capacity} on {sku}" + (f" with {listed(controls)}" if controls else "")


def _effect(entry: sections.Change | sections.Schedule) -> str:
    threshold = entry.overage_cu_hours
    overage = None if threshold is None else f"overage {threshold:g} CU-hours"
    return listed([effect for effect in (entry.action, entry.sku, overage) if effect])


def _schedule(scenario: ScenarioKeys) -> list[str]:
    if len(scenario.schedule) == 2:
        on, off = scenario.schedule
        same_days = (on.days_text, on.timezone) == (off.days_text, off.timezone)
        if same_days and (on.time < off.time or on.days_text == "daily"):
            hours = f"{on.days_text} {on.time:%H:%M}-{off.time:%H:%M} {on.timezone}"
            if (_effect(on), _effect(off)) == ("resume", "pause"):
                if on.days_text == "daily":
                    return [f"paused daily {off.time:%H:%M}-{on.time:%H:%M} {on.timezone}"]
                return [f"paused outside {hours}"]
            if _effect(on) == on.sku and _effect(off) == off.sku:
                otherwise = "" if off.sku == scenario.sku else f" and else {off.sku}"
                return [f"{on.sku} {hours}{otherwise}"]
    return [f"{_effect(e)} {e.days_text} at {e.time:%H:%M} {e.timezone}" for e in scenario.schedule]
