"""The files that the benchmarks read. Each is made once, and again when its generator changes."""

import hashlib
import shutil
from pathlib import Path

from benches import events, workloads

EVENTS, EXPORTS = 1_000_000, 2869
_CACHE = Path(__file__).parents[1] / "target" / "bench"
_SOURCES = b"".join(Path(name).read_bytes() for name in (events.__file__, workloads.__file__))


def cached(name, write):
    """Return the path of a file or folder, which `write(path)` makes if it is missing."""
    folder = _CACHE / hashlib.sha256(_SOURCES).hexdigest()[:12]
    if not folder.exists():
        shutil.rmtree(_CACHE, ignore_errors=True)
        folder.mkdir(parents=True)
    if not (path := folder / name).exists():
        write(unfinished := folder / f"unfinished-{name}")
        unfinished.rename(path)
    return path


def named():
    return cached("named.parquet", lambda p: workloads.named(workloads.standard()).write_parquet(p))


def event_file(suffix):
    return cached(f"events{suffix}", lambda path: events.write_events(path, EVENTS))


def exports():
    return cached("exports", lambda path: events.write_exports(path, EXPORTS))
