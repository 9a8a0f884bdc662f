"""Which capacities a plan is for, and what the others leave of the reservations."""

from collections import Counter
from datetime import datetime

from msgspec.structs import replace

from fabcore._ledger import Replay
from fabcore.analysis.arguments import chosen_capacities
from fabcore.analysis.plan.layout import NEW_NAMES
from fabcore.errors import InputError
from fabcore.scenario import region_key
from fabcore.telemetry import silence_caveats, today_of
from fabcore.wording import Caveat, Weight

# The SKU of Premium Per User, which is a licence for people and no capacity to buy.
_PER_USER = "PP"


def scoped(replay: Replay, capacity: str | None, now: datetime) -> tuple[Replay, list[Caveat]]:
    """Return the replay of the capacities to plan for, and notes on silent ones and old data."""
    asked = chosen_capacities(replay, capacity)
    today = today_of(replay.recorded, replay.scenario)
    notes = [
        each
        for each in silence_caveats(today, now)
        if each.values.get("capacity", asked[0]) in asked
    ]
    per_user = [
        n for n in asked if n in today and (today[n].unknown_sku or "").startswith(_PER_USER)
    ]
    if per_user:
        text = "Left out {names:list}: Premium Per User is a licence, and no capacity to buy."
        notes.append(Caveat("per_user", text, Weight.WARNING, names=per_user))
    if not (names := [name for name in asked if name not in per_user]):
        raise InputError(notes[-1].sentence)
    # Whoever asks only about a retired capacity gets it.
    names = [name for name in names if not (name in today and today[name].retired)] or names
    taken_cu = Counter[str]()
    for name in (replay.spans_micros.keys() & today.keys()) - set(asked):
        if (sku := today[name].sku.value) and sku.family == "F" and not today[name].retired:
            taken_cu[region_key(today[name].region.value)] += sku.cu
    if taken_cu and (held := replay.scenario.prices.held):
        left = []
        for each in held:
            region = region_key(each.region) or max(taken_cu, key=taken_cu.__getitem__)
            left.append(replace(each, cu=max(each.cu - taken_cu[region], 0)))
            taken_cu[region] = max(taken_cu[region] - each.cu, 0)
        prices = replace(replay.scenario.prices, reserved_cu=0, reservations=tuple(left))
        replay = replay.under(replay.scenario.replace(prices=prices))
    return replay.only([*names, *NEW_NAMES]), notes
