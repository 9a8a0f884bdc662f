"""Is trouble coming now? The warning, and its track record."""

from fabcore.analysis.watch.warning import Watch
