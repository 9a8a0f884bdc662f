"""Fuzzes the parsing that fabcore does itself: `python -m tests.fuzz csv|json|times [seconds]`.

Needs atheris. Any input must be read, or refused with an `InputError`.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path


def seeds(target):
    from tests.telemetry import writers as w

    if target == "times":
        times = [w.T0.strftime(spelling) for spelling in w.TIME_SPELLINGS]
        return [
            f"{text}\n{text}".encode() for text in (*times, "46098.375", "26-03-17 9:00 +01:00")
        ]
    operations, folder = [w.operation(n) for n in range(2)], Path(tempfile.mkdtemp())
    events = [w.event(operations[0]), w.summary(0), w.state(60, "Suspended")]
    if target == "csv":
        tables = operations, [*map(w.export_row, operations)], events[:1]
        forms = w.PLAIN, w.Form(";", ",", ".", "cp1252", title=True, time="%d.%m.%Y %H:%M:%S")
        return [w.save_csv(folder / "a", rows, f).read_bytes() for rows in tables for f in forms]
    kusto = {"Tables": [{"Columns": [{"ColumnName": "data"}], "Rows": [[events[1]["data"]]]}]}
    documents = events, operations, w.reply([*map(w.dax_row, operations)]), kusto
    lines = w.save_lines(folder / "a", events).read_bytes()
    return [lines, *(json.dumps(each, default=str).encode() for each in documents)]


def main(target, seconds="180"):
    import atheris

    with atheris.instrument_imports(include=["fabcore"]):
        import fabcore
    import polars as pl

    folder = Path(tempfile.mkdtemp())
    for number, seed in enumerate(seeds(target)):
        (folder / str(number)).write_bytes(seed)
    path = Path(tempfile.mkdtemp()) / "input"

    def read(data):
        source = path
        if target == "times":
            times = data.decode(errors="replace").split("\n")
            source = pl.DataFrame(
                {"start": times, "end": times, "kind": "background", "cu_seconds": 1}
            )
        else:
            path.write_bytes(data)
        with contextlib.suppress(fabcore.InputError):
            fabcore.read(source, timezone="Europe/Madrid")

    atheris.Setup([__file__, str(folder), f"-max_total_time={seconds}", "-timeout=20"], read)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
