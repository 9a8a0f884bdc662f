"""What replaces each text. Equal texts stay equal, and nothing leads back to them."""

import hashlib
import re
import secrets
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from fabcore._util import packaged_rows
from fabcore.experiences import traits
from fabcore.telemetry import TELLING_EXPERIENCE, is_rejected, stacked

# Digits only, as letters might spell a word that a rule looks for.
_DIGITS = 16
_HIDDEN = "0"
# Rules see only ASCII letters and digits, so these tell two labels apart without changing either.
_UNSEEN_DIGITS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_WORDS = packaged_rows(__package__, "words.csv")
_LABEL_WORDS = {word for word, part_of in _WORDS if part_of == "label"}
_REGION_WORDS = "|".join(word for word, part_of in _WORDS if part_of == "region")
_KEPT = {
    "region": f"( ?({_REGION_WORDS})){{1,4}}",
    "sku": "(F|FT|FTL|P|PP|A|EM|DCT|TRIAL)[0-9]{0,4}",
}


def _is_fabrics(label: str) -> bool:
    """Return whether a label has only Fabric's words.

    >>> [*map(_is_fabrics, ["KustoUpTime", "Notebook run for Payroll", "Query 給与"])]
    [True, False, False]
    """
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^ ()-]", label)
    return {word.lower() for word in words} <= _LABEL_WORDS


class Disguise:
    """One salt's replacements for the text in these tables. The salt ends with this object."""

    def __init__(self, tables: Iterable[pl.DataFrame]) -> None:
        self._salt = secrets.token_bytes(32)
        # These columns together decide an operation's rules, so each is replaced in view of all.
        self._labels: dict[tuple[str, str], str] = {}
        types = dict.fromkeys(TELLING_EXPERIENCE, pl.String())
        rows = stacked(tables, types).unique().to_dicts()
        for column in TELLING_EXPERIENCE:
            rows_with = defaultdict(list)
            for row in (row for row in rows if row[column] is not None):
                rows_with[row[column]].append(row)
            for text, own in rows_with.items():
                self._labels[column, text] = self._label(column, text, own)
                for row in own:
                    row[column] = self._labels[column, text]

    def applied(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return the table with its text replaced. A column with no rule here counts as a name."""
        texts = [c for c in table if c.dtype == pl.String and c.name != "billing_mode"]
        return table.with_columns(self._column(column) for column in texts)

    def _column(self, values: pl.Series) -> pl.Expr | pl.Series:
        column = pl.col(values.name)
        if values.name == "operation_id":
            # There are millions. The number of its first row says even less than a hash.
            rows = values.to_frame().with_row_index()
            numbered = pl.format("run-{}", pl.col("index").min().over(column))
            return rows.select(operation_id=pl.when(column.is_not_null()).then(numbered))[:, 0]
        new = {text: self._text(values.name, text) for text in values.unique().drop_nulls()}
        return column.replace_strict(new, default=None, return_dtype=pl.String) if new else column

    def _text(self, column: str, text: str) -> str:
        if column in TELLING_EXPERIENCE:
            return self._labels[column, text]
        if column in _KEPT and re.fullmatch(_KEPT[column], text, re.IGNORECASE | re.ASCII):
            return text
        if column in ("status", "state", "State change reason") and _is_fabrics(text):
            return text
        lead = "Rejected" if column == "status" and is_rejected(text) else column.replace("_", "-")
        return f"{lead}-{self._number(column, text)}"

    def _number(self, column: str, text: str) -> str:
        digest = hashlib.blake2b(f"{column}:{text}".encode(), key=self._salt, digest_size=16)
        return f"{int(digest.hexdigest(), 16) % 10**_DIGITS:0{_DIGITS}}"

    def _label(self, column: str, text: str, rows: list[dict[str, str]]) -> str:
        """Return a label with all hidden but the letters that its rows' rules look for."""
        if _is_fabrics(text):
            return text
        needed = re.sub("[^a-z0-9]", "", text.lower())
        # All at once, which mostly works, and else a letter at a time.
        for start, end in ((0, len(needed)), *((at, at + 1) for at in range(len(needed)))):
            hidden = needed[:start] + _HIDDEN * (end - start) + needed[end:]
            if hidden != needed and all(
                traits(**row | {column: hidden}) == traits(**row) for row in rows
            ):
                needed = hidden
        number = self._number(column, text)
        if _HIDDEN not in needed:
            return f"{needed} {number.translate(_UNSEEN_DIGITS)}".strip()
        return re.sub(f"{_HIDDEN}+", f" {_HIDDEN}{number} ", needed).strip()
