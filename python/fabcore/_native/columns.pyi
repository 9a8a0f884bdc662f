"""Work on whole columns that knows nothing of Fabric."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

def distinct(hashes: Sequence[NDArray[np.uint64]]) -> tuple[NDArray[np.uint32], list[int]]:
    """Number the distinct rows, commonest first. Return the numbers and each one's first row."""
