"""Seeded, lifelike input to try fabcore on."""

from fabcore.synthetic.operations import generate

__all__ = ["generate"]
