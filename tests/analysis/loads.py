"""Small tenants whose days are all alike, so that every right answer is known."""

from tests.support.workloads import operation, table

DAY, HOUR = 86_400, 3600
MODEL = {"item_kind": "Dataset", "operation": "Query"}


def days_of(
    count, background_cu=0.0, peak_cu=0.0, hours=(9, 11), factor=lambda day: 1, step=120, **columns
):
    """Level background work, and interactive work at `peak_cu` in the same hours of every day."""
    rows = []
    for day in range(count):
        rows += [
            operation(
                day * DAY + hour * HOUR, background_cu * HOUR * factor(day), "background", **columns
            )
            for hour in range(24)
        ]
        times = (
            range(day * DAY + hours[0] * HOUR, day * DAY + hours[1] * HOUR, step) if peak_cu else ()
        )
        rows += [operation(time, peak_cu * step * factor(day), **columns) for time in times]
    return table(*rows)
