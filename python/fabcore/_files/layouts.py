"""The fast way through JSON lines: cut every line at its quotes.

A program writes each record's keys in one order, so the n-th cut of every line is the same field,
and polars' CSV reader can do the cutting. Each line's keys and colons are compared with the
layout's, and a line that differs is left to a real parser. This takes about half the processor time
of `pl.read_ndjson` with a schema.
"""

from dataclasses import dataclass

import msgspec
import polars as pl

from fabcore._files.chunk import Vocabulary, is_envelope

_AROUND_A_BARE_VALUE = " \t\r:,}"
_WORDS = ["null", "true", "false"]


@dataclass(frozen=True)
class Layout:
    """Where the fields stand in a line that is cut at its quotes."""

    line: bytes
    cuts: list[str]
    keys: list[int]
    # The wanted fields by their path: those in quotes, and numbers, booleans and nulls.
    quoted: dict[str, int]
    bare: dict[str, int]

    @property
    def fixed(self) -> list[int]:
        """The cuts that every line must share. Without its colon, a key could pass as a value."""
        return [*self.keys, *(at - 1 for at in self.quoted.values())]


def layout_of(line: bytes, vocabulary: Vocabulary) -> Layout | None:
    """Describe a line of valid JSON, unless it has an escaped quote or an odd field that is wanted.

    Odd are a list, an object other than the envelope, and a key that comes twice.
    """
    if b'\\"' in line:
        return None
    cuts = line.decode().rstrip().split('"')
    layout = Layout(line, cuts, [], {}, {})
    # The path of each open object, and None for a list and all inside it.
    inside: list[str | None] = []
    path: str | None = ""
    for at in range(0, len(cuts), 2):
        between = cuts[at].strip()
        if between.startswith(":"):
            layout.keys.append(at - 1)
            key = msgspec.json.decode(f'"{cuts[at - 1]}"')
            path = None if inside[-1] is None else inside[-1] + key
            value = between[1:].lstrip()
            if path is not None and (path in vocabulary or is_envelope(path)):
                if value.startswith("[" if is_envelope(path) else ("[", "{")):
                    return None
                if path in layout.quoted or path in layout.bare:
                    return None
                if not value.startswith("{"):
                    (layout.bare if value else layout.quoted)[path] = at if value else at + 1
        for mark in between:
            if mark == "{" and path is not None and None not in inside:
                inside.append(f"{path}." if inside else "")
            elif mark in "{[":
                inside.append(None)
            elif mark in "]}":
                inside.pop()
    return layout if layout.quoted or layout.bare else None


def _cut(data: bytes, layout: Layout) -> pl.DataFrame:
    last = len(layout.cuts) - 1
    # The first line decides how many cuts there are.
    is_led = not data.startswith(layout.line)
    wanted = sorted({*layout.fixed, *layout.quoted.values(), *layout.bare.values(), last})
    frame = pl.read_csv(
        layout.line + b"\n" + data if is_led else data,
        has_header=False,
        separator='"',
        quote_char=None,
        infer_schema=False,
        columns=wanted,
        truncate_ragged_lines=True,
    )
    frame.columns = [str(at) for at in wanted]
    return frame[1:] if is_led else frame


def _unescaped(text: pl.Series) -> pl.Series:
    escaped = text.filter(text.str.contains("\\", literal=True)).unique()
    meanings = {value: msgspec.json.decode(f'"{value}"') for value in escaped}
    return text.replace(meanings) if meanings else text


def _typed(tokens: pl.Series) -> pl.Series:
    for dtype in (pl.Int64, pl.Float64):
        numbers = tokens.cast(dtype, strict=False)
        if numbers.null_count() == tokens.null_count():
            return numbers
    return tokens


def read_layout(data: bytes, layout: Layout) -> tuple[pl.Series, pl.DataFrame] | None:
    """Return which lines have the layout, and their fields; or None if the text is not sound."""
    ending = layout.cuts[-1]
    closers = ending[len(ending.rstrip("]} ")) :]
    tests = [pl.col(str(at)) == layout.cuts[at] for at in layout.fixed]
    tests.append(pl.col(str(len(layout.cuts) - 1)).str.strip_chars_end().str.ends_with(closers))
    tokens = {
        path: pl.col(str(at)).str.strip_chars(_AROUND_A_BARE_VALUE)
        for path, at in layout.bare.items()
    }
    try:
        cuts = _cut(data, layout)
        fits = cuts.select(pl.all_horizontal(tests).fill_null(False)).to_series()
        columns = [cuts[str(at)].alias(path) for path, at in layout.quoted.items()]
        for token in cuts.select(**tokens):
            values = _typed(token)
            if values.dtype == pl.String:
                is_number = token.cast(pl.Float64, strict=False).is_not_null()
                fits &= (is_number | token.is_in(_WORDS)).fill_null(False)
                values = token.set((token == "null") | ~fits, None)
            columns.append(values)
        frame = pl.DataFrame(columns)
        frame = frame if fits.all() else frame.filter(fits)
        frame = frame.with_columns(_typed(frame[p]) for p in tokens if frame[p].dtype == pl.String)
        if b"\\" in data:
            frame = frame.with_columns(_unescaped(frame[path]) for path in layout.quoted)
    except (pl.exceptions.PolarsError, msgspec.DecodeError):
        return None
    return fits, frame
