"""Columns of numbers as short text, which `unpack` in samples.js reads back.

A value is rounded to a step and stored as its difference from the one before: a zigzag varint, in
base64. A zero is followed by the length of its run. Deflate would save about a third more, but a
browser only inflates asynchronously.
"""

from base64 import b64encode
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

# Twice a difference must stay exact in JavaScript's doubles.
_MOST_STEPS = 2.0**50


class Packed(TypedDict):
    step: float
    text: str


def pack(values: NDArray[Any], step: float = 1) -> Packed:
    """Pack values that are not negative.

    >>> pack(np.array([0.5, 0.5, 0.5, 0.25]), step=0.01)
    {'step': 0.01, 'text': 'ZAACMQ=='}
    """
    step = max(step, float(values.max()) / _MOST_STEPS)
    differences = np.diff(np.rint(values / step).astype(np.int64), prepend=0)
    zigzag = (differences << 1) ^ (differences >> 63)
    is_zero = zigzag == 0
    kept = np.flatnonzero(~(is_zero & np.append(False, is_zero[:-1])))
    runs = np.flatnonzero(is_zero[kept])
    tokens = np.insert(zigzag[kept], runs + 1, np.diff(kept, append=len(values))[runs])
    return {"step": step, "text": b64encode(_varints(tokens)).decode()}


def _varints(tokens: NDArray[np.int64]) -> bytes:
    shifted = tokens[:, None] >> np.arange(0, max(int(tokens.max()).bit_length(), 1), 7)
    is_needed = shifted > 0
    is_needed[:, 0] = True
    return ((shifted & 127) | (shifted > 127) << 7).astype(np.uint8)[is_needed].tobytes()
