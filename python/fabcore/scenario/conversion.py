"""Keys as people type them, converted by msgspec, with errors that say what to type."""

import datetime as dt
import re
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from fabcore import skus
from fabcore._files import typed_time
from fabcore.errors import InputError, bad_value, suggestion
from fabcore.experiences import categories_named
from fabcore.scenario.sections import NO_CURRENCY, RECORDED, CapacitySetup, Prices, ScenarioKeys
from fabcore.timepoints import in_utc

_Section = TypeVar("_Section", bound=msgspec.Struct)
# Keys that hold a list, for which one entry may stand alone.
_LISTS = {"changes", "schedule", "edits", "additions", "unusual", "reservations", "months"}
_LISTS |= {"days", "days_of_month", "experiences", "mission_critical", "without_workspaces"}
_SHARED = {*ScenarioKeys.__struct_fields__, *Prices.__struct_fields__}
_EXAMPLES: dict[object, str] = {
    "sku": 'a line such as sku = "F64" above the first table',
    "prices.currency": 'three capitals, such as "EUR"',
    inspect.BoolType: "true or false",
    inspect.StrType: "a name in quotes",
    inspect.DateType: "a date such as 2026-03-02",
    inspect.TimeType: 'a time of day such as "20:00", with its zone under timezone',
    inspect.VarTupleType: 'a list with at least one entry, such as ["a", "b"]',
}


def _builtin(value: Any) -> Any:
    # numpy's numbers are what a loop over a grid of values hands in.
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else str(value)


def _as_meant(value: Any, key: str, name: str = "") -> Any:
    """Return a value in its usual spelling. `name` is the last part of its `key`."""
    if name in _LISTS:
        entries = value if isinstance(value, list | tuple) else [value]
        if name == "experiences":
            return [*{each: 0 for typed in entries for each in categories_named(str(typed), key)}]
        own = "day" if name == "days" else ""
        return [_as_meant(entry, f"{key}[{n}]", own) for n, entry in enumerate(entries)]
    if name in ("sku", "max_sku"):
        # msgspec has made a table of a `Sku`.
        typed = str(value.get("name") if isinstance(value, dict) else value)
        is_recorded = typed.strip().lower() == RECORDED and not key.endswith(("].sku", "_sku"))
        return RECORDED if is_recorded else skus.sku(typed, key).name
    if name == "at":
        if not (time := value if isinstance(value, dt.datetime) else typed_time(str(value))):
            raise bad_value(key, str(value), "use a date and time such as 2026-03-02T20:00:00Z")
        return in_utc(time)
    if not isinstance(value, dict):
        return _text_as_meant(value, name)
    if name == "capacities":
        return {each: converted(own, CapacitySetup, f"{key}.{each}") for each, own in value.items()}
    if name == "limit_cu_hours":
        return {each: value[typed] for typed in value for each in categories_named(typed, key)}
    if name == "placement":
        return value
    given = ((own, each) for own, each in value.items() if each is not None)
    return {own: _as_meant(each, f"{key}.{own}".lstrip("."), own) for own, each in given}


def _text_as_meant(value: Any, name: str) -> Any:
    """Return a value as msgspec reads it: "8 pm" is 20:00, "Monday" is "mon", and "25%" is 25."""
    text = str(value).strip()
    if name == "time" and isinstance(value, str) and text:
        on_a_day = "2026-01-01 " + re.sub(r"^\d+(?= ?[ap]m)", r"\g<0>:00", text.lower())
        time = typed_time(on_a_day) or typed_time(on_a_day.removesuffix("pm"))
        return time.timetz() if time else value
    if name in ("start", "end") and isinstance(value, str):
        return time.date() if (time := typed_time(text)) else value
    if name == "month":
        return text[:7] if re.fullmatch(r"\d{4}-\d\d-01", text) else text
    if name in ("action", "day"):
        return re.sub("^(...)(?:s|nes|rs|ur)?day$", r"\1", text.lower())
    if name == "currency" and value is not NO_CURRENCY:
        return text.upper()
    return text.removesuffix("%").strip() if name.endswith("_pct") and "%" in text else value


def _advice(kind: Any, key: str) -> str:
    """Return what to type for a key of that type."""
    if isinstance(kind, inspect.FloatType | inspect.IntType):
        noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
        least = f"from {kind.ge:,g}" if kind.gt is None else f"above {kind.gt:g}, up"
        return f"{noun} {least} to {kind.le:,.0f}"
    if isinstance(kind, inspect.LiteralType):
        return "one of " + ", ".join(f'"{each}"' for each in kind.values)
    table = f"a line [{key.partition('[')[0]}] with its keys under it"
    return _EXAMPLES.get(key) or _EXAMPLES.get(type(kind), table)


def refuse_unknown(keys: Collection[str], known: Collection[str], prefix: str = "") -> None:
    for name in (name for name in keys if name not in known):
        hint = suggestion(str(name), known) or f" Use one of {', '.join(known)}."
        if re.fullmatch(r"capacities\.[^.]+\.(prices\.)?", prefix) and name in _SHARED:
            raise InputError("this holds for all capacities; set it above", parameter=prefix + name)
        raise InputError(f"unknown key.{hint}", parameter=f"{prefix}{name}")


def _fault(value: Any, kind: Any, prefix: str, path: str) -> InputError:
    """Return the error for the place that msgspec names, such as ".changes[0].at"."""
    for step in re.findall(r"\w+", path):
        if step.isdigit():
            value, kind = value[int(step)], kind.item_type
        else:
            value, kind = value[step], next(f.type for f in kind.fields if f.name == step)
            kind = kind.types[0] if isinstance(kind, inspect.UnionType) else kind
    key = (prefix + path).replace("[...]", "").lstrip(".")
    if isinstance(kind, inspect.StructType) and isinstance(value, dict):
        refuse_unknown(value, [each.name for each in kind.fields], f"{key}.")
        absent = next(each for each in kind.fields if each.required and each.name not in value)
        key = f"{key}.{absent.name}".lstrip(".")
        return InputError(f"missing; add {_advice(absent.type, key)}", parameter=key)
    return bad_value(re.sub(r"\[\d+\]$", "", key), value, f"use {_advice(kind, key)}")


def converted(keys: Any, section: type[_Section], prefix: str = "") -> _Section:
    """Return a table of a scenario in its types. `prefix` is the table's own key."""
    times = (dt.datetime, dt.date, dt.time)
    given = msgspec.to_builtins(keys, builtin_types=times, str_keys=True, enc_hook=_builtin)
    plain = _as_meant(given, prefix)
    try:
        return msgspec.convert(plain, section, strict=False)
    except msgspec.ValidationError as error:
        path = "".join(re.findall(r" - at `\$(\S*)`$", str(error)))
        raise _fault(plain, inspect.type_info(section), prefix, path) from None


def parsed_toml(text: str) -> Any:
    """Return the keys of a scenario file."""
    # TOML 1.0 wants the seconds of a time, and its dates and times only ever end a line.
    text = re.sub(r"(?m)^(\s*(?:time|at)\s*=\s*)([\d T-]*\d:\d\dZ?)(?=\s*(#|$))", r'\1"\2"', text)
    try:
        return msgspec.toml.decode(text)
    except msgspec.DecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        lines = text.splitlines() or [""]
        number = min(int(place[1]) if place else len(lines), len(lines))
        line = lines[number - 1].strip()[:80]
        advice = 'write key = value, with text in quotes, as in sku = "F64"'
        if re.search("[“”„‘’«»\xa0]", line):
            advice = 'use straight quotes and plain spaces, as in sku = "F64"'
        elif re.search("overwrite|twice|redefine", str(error)):
            advice = "give each key and table once; entries of a list begin with [[name]]"
        raise InputError(f"line {number}: cannot read {line}; {advice}") from error
