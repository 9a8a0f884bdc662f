"""Numbers as people write them: either decimal mark, grouped thousands, a percent sign."""

import polars as pl

# Spaces and apostrophes group thousands under either mark.
_GROUP = r"[\s'’]"


def _pattern(decimal: str) -> str:
    mark, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d{{0,2}}(?:{_GROUP}\d{{3}})+"
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if decimal == "." else ""
    return rf"^[-+]?(?:(?:{grouped}{lakhs}|\d+)(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?$"


def readings(text: pl.Series) -> dict[str, pl.Series]:
    """Read the cells under each decimal mark. A cell that is no number under a mark is null."""
    found = {}
    for decimal, group in ((".", ","), (",", r"\.")):
        plain = text.str.replace_all(f"{group}|{_GROUP}", "").str.replace(",", ".", literal=True)
        values = plain.cast(pl.Float64, strict=False)
        found[decimal] = values.set(~text.str.contains(_pattern(decimal)).fill_null(False), None)
    return found


def proven_marks(by_mark: dict[str, pl.Series]) -> dict[str, int]:
    """For each mark that some cell needs, the first such cell."""
    proven = {}
    for mark, other in (".,", ",."):
        only = (by_mark[mark].is_not_null() & by_mark[other].is_null()).arg_true()
        if len(only):
            proven[mark] = only[0]
    return proven


def proves_point(text: pl.Series) -> bool:
    """Whether a plain number among these could not have a point between thousands."""
    return bool(text.str.contains(r"^[-+]?(?:0|\d{4,})\.|\.(?:\d{1,2}|\d{4,})$|\..*[eE]").any())
