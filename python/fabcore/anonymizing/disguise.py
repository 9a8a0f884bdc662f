"""What replaces each text. Equal texts stay equal, and nothing leads back to them."""

import hashlib
import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from fabcore.anonymizing.words import is_fabrics, is_region, is_sku
from fabcore.experiences import traits
from fabcore.telemetry import TELLING_EXPERIENCE, is_rejected

# Digits only, as letters might spell a word that a rule looks for.
_DIGITS = 16
_HIDDEN = "0"
# Rules see only ASCII letters and digits, so these tell two labels apart without changing either.
_UNSEEN_DIGITS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_OWN_CODES = ("billing_mode", "stage")
_KEPT_IF = {"status": is_fabrics, "state": is_fabrics, "region": is_region, "sku": is_sku}
_Labels = dict[str, str | None]


class Disguise:
    """One salt's replacements for the text in these tables. The salt ends with this object."""

    def __init__(self, tables: Sequence[pl.DataFrame]) -> None:
        self._salt = secrets.token_bytes(32)
        self._labels = self._for_rules(tables)

    def applied(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return the table with its text replaced. A column with no rule here counts as a name."""
        texts = [c for c in table if c.dtype == pl.String and c.name not in _OWN_CODES]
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
        if column in self._labels:
            return self._labels[column][text]
        if column in _KEPT_IF and _KEPT_IF[column](text):
            return text
        lead = "Rejected" if column == "status" and is_rejected(text) else column.replace("_", "-")
        return f"{lead}-{self._number(column, text)}"

    def _number(self, column: str, text: str) -> str:
        digest = hashlib.blake2b(f"{column}:{text}".encode(), key=self._salt, digest_size=16)
        return f"{int(digest.hexdigest(), 16) % 10**_DIGITS:0{_DIGITS}}"

    def _for_rules(self, tables: Sequence[pl.DataFrame]) -> dict[str, dict[str, str]]:
        """Return the replacements in the columns that together decide an operation's rules."""
        rows: list[_Labels] = []
        for table in tables:
            if present := [name for name in TELLING_EXPERIENCE if name in table.columns]:
                rows += table.select(present).unique().to_dicts()
        replacements: dict[str, dict[str, str]] = {}
        for column in TELLING_EXPERIENCE:
            replacements[column] = {}
            rows_with = defaultdict(list)
            for row in rows:
                if (text := row.get(column)) is not None:
                    rows_with[text].append(row)
            for text, own in rows_with.items():
                replacements[column][text] = self._label(column, text, own)
                for row in own:
                    row[column] = replacements[column][text]
        return replacements

    def _label(self, column: str, text: str, rows: list[_Labels]) -> str:
        if is_fabrics(text):
            return text
        letters = re.sub("[^a-z0-9]", "", text.lower())
        needed = _needed(letters, partial(_has_same_rules, rows, column))
        number = self._number(column, text)
        if _HIDDEN not in needed:
            return f"{needed} {number.translate(_UNSEEN_DIGITS)}".strip()
        return re.sub(f"{_HIDDEN}+", f" {_HIDDEN}{number} ", needed).strip()


def _has_same_rules(rows: list[_Labels], column: str, text: str) -> bool:
    return all(traits(**row | {column: text}) == traits(**row) for row in rows)


def _needed(letters: str, is_same: Callable[[str], bool]) -> str:
    """Return the letters with all hidden but those that a rule looks for.

    >>> _needed("payrollnotebook7", lambda text: "notebook" in text)
    '0000000notebook0'
    """
    stretches = [(0, len(letters))]
    while stretches:
        start, end = stretches.pop()
        hidden = letters[:start] + _HIDDEN * (end - start) + letters[end:]
        if is_same(hidden):
            letters = hidden
        elif end - start > 1:
            middle = (start + end) // 2
            stretches += [(start, middle), (middle, end)]
    return letters
