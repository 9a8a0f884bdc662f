"""Bytes in any usual encoding, as blocks of UTF-8."""

import codecs
import io
from collections.abc import Iterator
from typing import IO

from fabcore._files import bounds
from fabcore._util import encoding_of
from fabcore.errors import InputError

_SAMPLE_BYTES = 1 << 20
_ADVICE = "save it as UTF-8"


def _encoding(name: str, block: bytes) -> str:
    sample = block
    if len(block) >= bounds.BLOCK_BYTES:
        # Start where the accents start, and end between two characters.
        steps = range(0, len(block), _SAMPLE_BYTES)
        first = next((at for at in steps if not block[at : at + _SAMPLE_BYTES].isascii()), 0)
        start = block.rfind(b"\n", 0, first) + 1
        sample = block[start : first + 2 * _SAMPLE_BYTES]
        sample = sample[: max(sample.rfind(mark) for mark in (b"\n", b","))]
        sample = sample[: len(sample) & ~1] if b"\0" in sample[:4] else sample
    encoding = encoding_of(sample)
    if encoding is None or (b"\0" in block[:4] and encoding != "utf_16"):
        raise InputError(f"{name}: not text in UTF-8, UTF-16 or Windows-1252; {_ADVICE}")
    return encoding


def _read_block(stream: IO[bytes]) -> bytes:
    """Read up to a line's end. In a plain file, finding it first saves copying the block."""
    if isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable():
        start = stream.tell()
        stream.seek(start + bounds.BLOCK_BYTES)
        size = bounds.BLOCK_BYTES + len(stream.readline(_SAMPLE_BYTES))
        stream.seek(start)
        return stream.read(size)
    return stream.read(bounds.BLOCK_BYTES) + stream.readline(_SAMPLE_BYTES)


def blocks(name: str, stream: IO[bytes]) -> Iterator[bytes]:
    """Yield the text in bounded blocks, which end at a line's end where lines are short."""
    encoding, decoder, first = None, None, True
    while block := _read_block(stream):
        # Plain ASCII reads the same in every encoding, so the choice can wait.
        if encoding is None and (b"\0" in block[:4] or not block.isascii()):
            encoding = _encoding(name, block)
            decoder = None if encoding == "utf_8" else codecs.getincrementaldecoder(encoding)()
        if decoder:
            try:
                block = decoder.decode(block).encode()
            except UnicodeError as error:
                raise mixed_encoding(name) from error
        if first:
            block, first = block.removeprefix(codecs.BOM_UTF8), False
        yield block if b"\n" in block else block.replace(b"\r", b"\n")


def whole_lines(name: str, text: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the blocks, cut again so that no line is split."""
    rest = b""
    for block in text:
        data = rest + block
        end = data.rfind(b"\n") + 1
        check_row_length(name, rest := data[end:])
        if end:
            yield data[:end]
    if rest:
        yield rest


def check_row_length(name: str, row: bytes) -> None:
    if len(row) > bounds.MAX_ROW_BYTES:
        raise InputError(
            f"{name}: a row is longer than the limit of {bounds.MAX_ROW_BYTES >> 20} MB; look for"
            " a quote that is never closed"
        )


def mixed_encoding(name: str) -> InputError:
    return InputError(f"{name}: its encoding changes part-way; {_ADVICE}")
