"""The scenario itself, to and from TOML."""

import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from fabcore import skus
from fabcore._util import encoding_of, write_text
from fabcore.errors import InputError
from fabcore.scenario import checks, labels
from fabcore.scenario.sections import (
    F_CONTROLS,
    RECORDED,
    CapacitySetup,
    Prices,
    ScenarioKeys,
    Workload,
)
from fabcore.scenario.values import parsed_toml, refuse_unknown, typed

_MAX_FILE_BYTES = 10_000_000


class Scenario(ScenarioKeys, frozen=True):
    """A setup to replay. Its tables may be given as dicts, with the keys of the scenario file.

    A `sku` of "recorded" follows the SKUs and pauses that the telemetry records.

    >>> Scenario("f64", overage={"threshold_pct": 25}).label
    'F64, overage 25%'
    """

    def __post_init__(self) -> None:
        for field in _fields():
            value = getattr(self, field.name)
            if value is not field.default and (value != {} or field.default_factory is not dict):
                msgspec.structs.force_setattr(self, field.name, typed(value, field))
        for name, value in checks.usual_spellings(self).items():
            msgspec.structs.force_setattr(self, name, value)
        checks.check(self)
        usual = {name: self._usual(name, own) for name, own in self.capacities.items()}
        msgspec.structs.force_setattr(self, "capacities", usual)

    def __hash__(self) -> int:
        tables = msgspec.structs.astuple(self)[:-2]
        return hash((tables, frozenset(self.placement.items()), frozenset(self.capacities.items())))

    def _usual(self, name: str, own: CapacitySetup) -> CapacitySetup:
        with checks.under_key(f"capacities.{name}."):
            whole = self.with_setup(own)
        given = (key for key in own.__struct_fields__[:-1] if getattr(own, key) is not None)
        return msgspec.structs.replace(own, **{key: getattr(whole, key) for key in given})

    def with_setup(self, own: CapacitySetup) -> "Scenario":
        """Return what holds on a capacity with that setup. It inherits only what its SKU can do."""
        keys = {
            key: value for key, value in msgspec.structs.asdict(own).items() if value is not None
        }
        price = own.prices.cu_hour if own.prices else self.prices.cu_hour
        keys["prices"] = (
            Prices(price) if price is None else Prices(price, currency=self.prices.currency)
        )
        if (sku := skus.find(own.sku or "")) and not sku.has_controls:
            keys = dict.fromkeys(F_CONTROLS) | {"changes": (), "schedule": ()} | keys
        return self.replace(
            **keys, capacities={}, workload=Workload(self.workload.growth_pct), placement={}
        )

    @property
    def label(self) -> str:
        """The setup in a few words."""
        return labels.label(self, {n: self.with_setup(own) for n, own in self.capacities.items()})

    def replace(self, **keys: Any) -> "Scenario":
        """Return a copy with some keys or whole tables replaced."""
        return self.from_dict(msgspec.structs.asdict(self) | keys)

    @classmethod
    def from_dict(cls, keys: Mapping[str, Any]) -> "Scenario":
        refuse_unknown(keys, cls.__struct_fields__, "")
        if "sku" not in keys:
            raise InputError('sku: missing; add a line such as sku = "F64" above the first table')
        return cls(**keys)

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
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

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
    found = [as_scenario(each) for each in ([scenarios] if is_one else scenarios)]  # type: ignore[arg-type]
    if not found:
        raise InputError("scenarios: give at least one")
    return found


@cache
def _fields() -> tuple[msgspec.structs.FieldInfo, ...]:
    return msgspec.structs.fields(Scenario)
