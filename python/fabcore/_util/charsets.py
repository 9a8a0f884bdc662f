"""Which encoding a user's text file has."""

from charset_normalizer import from_bytes


def encoding_of(data: bytes) -> str | None:
    """UTF-8, UTF-16 or Windows-1252, or None for bytes that are none of them.

    The library rates how odd the text looks, and names in telemetry are often odd. So no rating
    rules an encoding out, and valid UTF-8 wins whatever its rating.
    """
    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=float("inf"))
    encodings = [match.encoding for match in matches]
    return min(encodings, key=lambda encoding: encoding != "utf_8", default=None)
