"""Bytes in any usual encoding, as blocks of UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import islice

from fabcore._files import bounds
from fabcore._util import encoding_of
from fabcore.errors import InputError

MIXED_ENCODING = "{file}: its encoding changes part-way; save it as UTF-8"
# Windows-1252 is seldom valid UTF-8 even once, so the first few accents tell the two apart.
_WITNESS_ACCENTS = 3


def _read_block(stream: io.BufferedReader) -> bytes:
    """Read up to a line's end. In a plain file, finding it first saves copying the block."""
    if isinstance(stream.raw, io.FileIO) and stream.seekable():
        start = stream.seek(bounds.BLOCK_BYTES, io.SEEK_CUR) - bounds.BLOCK_BYTES
        size = bounds.BLOCK_BYTES + len(stream.readline(bounds.MAX_ROW_BYTES))
        stream.seek(start)
        return stream.read(size)
    return stream.read(bounds.BLOCK_BYTES) + stream.readline(bounds.MAX_ROW_BYTES)


def _decoded(name: str, stream: io.BufferedReader) -> Iterator[bytes]:
    if stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with io.TextIOWrapper(stream, "utf_16", newline="") as wide:
            while text := wide.read(bounds.BLOCK_BYTES) + wide.readline(bounds.MAX_ROW_BYTES):
                yield text.encode()
        return
    # Plain ASCII reads the same in the other encodings, so the choice waits for accents.
    encoding: str | None = "ascii"
    while block := _read_block(stream):
        if encoding == "ascii" and not block.isascii():
            accents = islice(re.finditer(rb"[\x80-\xff]+", block), _WITNESS_ACCENTS)
            encoding = encoding_of(b" ".join(accent[0] for accent in accents))
        if encoding is None or b"\0" in block[:4]:
            raise InputError(f"{name}: not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
        is_utf8 = encoding in ("ascii", "utf_8")
        yield block.removeprefix(codecs.BOM_UTF8) if is_utf8 else block.decode(encoding).encode()


def blocks(name: str, stream: io.BufferedReader) -> Iterator[bytes]:
    """Yield the text in blocks of whole lines. Only a line beyond the limit is split."""
    try:
        for block in _decoded(name, stream):
            yield block if b"\n" in block else block.replace(b"\r", b"\n")
    except UnicodeError as error:
        raise InputError(MIXED_ENCODING, "encoding", file=name) from error


def check_row_length(name: str, row: bytes) -> None:
    if len(row) >= bounds.MAX_ROW_BYTES:
        problem = f"a row is longer than the limit of {bounds.MAX_ROW_BYTES >> 20} MB"
        raise InputError(f"{name}: {problem}; look for a quote that is never closed")
