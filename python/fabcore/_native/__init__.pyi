"""The Rust extension."""

from fabcore._native import columns as columns
from fabcore._native import engine as engine

__version__: str
