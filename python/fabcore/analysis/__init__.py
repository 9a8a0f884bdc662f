"""Questions that a replay answers."""
