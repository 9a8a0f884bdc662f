"""Tables that ship with the package."""

import csv
from importlib import resources
from typing import Any


def packaged_rows(package: str, name: str) -> list[Any]:
    """Return the rows of a package's CSV file, as lists of text, less comments and header."""
    lines = (resources.files(package) / name).read_text("utf-8").splitlines()
    return list(csv.reader(line for line in lines if not line.startswith("#")))[1:]
