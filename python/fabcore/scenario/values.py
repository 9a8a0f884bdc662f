"""The values of a scenario as people type them, and what to type where that is not enough."""

import datetime as dt
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from fabcore import skus
from fabcore.errors import InputError, suggestion
from fabcore.scenario.sections import Section

_OF_THE_WHOLE = (
    "reserved_cu",
    "reservation_discount_pct",
    "currency",
    "workload",
    "interactive_window",
)
_CLOCK = re.compile(r"(\d\d?)(?::(\d\d))?(?::(\d\d))? ?(?:([ap])m)?", re.IGNORECASE)


def _time(text: str) -> dt.time | str:
    if not (found := _CLOCK.fullmatch(text)) or not (found[2] or found[4]):
        return text
    hour, minute, second = (int(part or 0) for part in found.groups()[:3])
    if found[4] and hour <= 12:
        hour = hour % 12 + (12 if found[4].lower() == "p" else 0)
    return dt.time(hour, minute, second) if hour < 24 and max(minute, second) < 60 else text


def _meant(text: str, kind: inspect.Type, key: str) -> Any:
    """Return what text stands for where the key wants something else, or the text."""
    if isinstance(kind, inspect.LiteralType):
        return text.lower()
    if isinstance(kind, inspect.TimeType):
        return _time(text)
    if isinstance(kind, inspect.BoolType):
        return {"true": True, "false": False}.get(text.lower(), text)
    with suppress(ValueError):
        if isinstance(kind, inspect.DateTimeType):
            return dt.datetime.fromisoformat(text.replace("Z", "+00:00"))
        if isinstance(kind, inspect.FloatType):
            return float(text.removesuffix("%") if key.endswith("_pct") else text)
        if isinstance(kind, inspect.IntType):
            return int(text)
    return text.upper() if key.endswith("currency") else text


def _plain(value: Any, kind: inspect.Type, key: str) -> Any:
    """Return a value in the types of a parsed file, after checking it. Sections become dicts."""
    if isinstance(kind, inspect.UnionType):
        if value is None:
            return None
        is_table = isinstance(value, Mapping)
        kind = next(
            (k for k in kind.types if is_table and isinstance(k, inspect.DictType)), kind.types[0]
        )
    if isinstance(value, Section):
        value = msgspec.structs.asdict(value)
    elif isinstance(value, skus.Sku):
        value = value.name
    elif hasattr(value, "dtype") and getattr(value, "ndim", 1) == 0:
        value = value.item()  # numpy's numbers are what a loop over a grid of values hands in
    if isinstance(kind, inspect.StructType) and isinstance(value, Mapping):
        kinds = {each.name: each.type for each in kind.fields}
        refuse_unknown(value, tuple(kinds), f"{key}.")
        for each in kind.fields:
            if each.required and each.name not in value:
                raise InputError(f"{key}.{each.name}: missing; add {_advice(each.type, each.name)}")
        return {name: _plain(item, kinds[name], f"{key}.{name}") for name, item in value.items()}
    if isinstance(kind, inspect.DictType) and isinstance(value, Mapping):
        return {str(n): _plain(item, kind.value_type, f"{key}.{n}") for n, item in value.items()}
    if isinstance(kind, inspect.VarTupleType):
        items = value if isinstance(value, list | tuple) else [value]
        if len(items) >= (kind.min_length or 0):
            return [_plain(item, kind.item_type, f"{key}[{n}]") for n, item in enumerate(items)]
    if isinstance(value, str) and (not isinstance(kind, inspect.StrType) or kind.pattern):
        value = _meant(value.strip(), kind, key)
    elif type(value) is dt.date:
        value = dt.datetime.combine(value, dt.time())
    if not _fits(value, kind):
        shown = f'"{value}"' if isinstance(value, str) else value
        raise InputError(f"{key}: got {shown}; use {_advice(kind, key)}")
    return value


def _fits(value: Any, kind: inspect.Type) -> bool:
    if isinstance(kind, inspect.FloatType | inspect.IntType):
        types = (int, float) if isinstance(kind, inspect.FloatType) else (int,)
        if isinstance(value, bool) or not isinstance(value, types):
            return False
        is_above = value > kind.gt if kind.gt is not None else kind.ge is None or value >= kind.ge
        return is_above and (kind.le is None or value <= kind.le)
    if isinstance(kind, inspect.StrType):
        return isinstance(value, str) and bool(re.search(kind.pattern or "", value))
    if isinstance(kind, inspect.LiteralType):
        return value in kind.values
    if isinstance(kind, inspect.TimeType):
        return isinstance(value, dt.time) and value.tzinfo is None
    wanted = {inspect.BoolType: bool, inspect.DateTimeType: dt.datetime}.get(type(kind))
    return wanted is not None and isinstance(value, wanted)


def _advice(kind: inspect.Type, key: str) -> str:
    if isinstance(kind, inspect.FloatType | inspect.IntType):
        noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
        if kind.le is None:
            return noun
        least = f"from {kind.ge:,g}" if kind.gt is None else f"above {kind.gt:g}, up"
        return f"{noun} {least} to {kind.le:,.0f}"
    if isinstance(kind, inspect.LiteralType):
        return " or ".join(f'"{each}"' for each in kind.values)
    if isinstance(kind, inspect.StructType):
        keys = " or ".join(each.name for each in kind.fields[:2])
        return f"a line [{re.sub(r'.[0-9]+.$', '', key)}] with {keys} under it"
    if isinstance(kind, inspect.StrType):
        return 'three capitals, such as "EUR"' if kind.pattern else "a name in quotes"
    return {
        inspect.BoolType: "true or false",
        inspect.TimeType: 'a time of day such as "20:00", with its zone under timezone',
        inspect.DateTimeType: "a date and time such as 2026-03-02T20:00:00Z",
        inspect.DictType: f"a line [{key}] with its entries under it",
    }.get(type(kind), 'a list with at least one entry, such as ["a", "b"]')


def refuse_unknown(keys: Mapping[str, Any], known: tuple[str, ...], prefix: str) -> None:
    for name in keys:
        if name not in known:
            hint = suggestion(str(name), known) or f" Use one of {', '.join(known)}."
            if prefix.startswith("capacities.") and name in _OF_THE_WHOLE:
                raise InputError(f"{prefix}{name}: this holds for all capacities, so set it above")
            raise InputError(f"{prefix}{name}: unknown key.{hint}")


@cache
def _kind(annotation: Any) -> inspect.Type:
    return inspect.type_info(annotation)


def typed(value: Any, key: msgspec.structs.FieldInfo) -> Any:
    """Return the value of one of a scenario's keys, in its type."""
    return msgspec.convert(_plain(value, _kind(key.type), key.name), key.type)


def parsed_toml(text: str) -> Any:
    """Return the keys of a scenario file."""
    # TOML 1.0 wants the seconds of a time, and its dates and times only ever end a line.
    text = re.sub(r"(?m)^(\s*(?:time|at)\s*=\s*)([\d T-]*\d:\d\dZ?)(?=\s*(#|$))", r'\1"\2"', text)
    try:
        return msgspec.toml.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        place = re.search(r"line (\d+)", str(error))
        lines = text.splitlines() or [""]
        number = min(int(place[1]) if place else len(lines), len(lines))
        line = lines[number - 1].strip()[:80]
        advice = 'write key = value, with text in quotes, as in sku = "F64"'
        if re.search("[“”„‘’«»]", line):
            advice = 'use straight quotes, as in sku = "F64"'
        elif re.search("overwrite|twice|redefine", str(error)):
            advice = "give each key and table once; entries of a list begin with [[name]]"
        raise InputError(f"line {number}: cannot read {line}; {advice}") from error
