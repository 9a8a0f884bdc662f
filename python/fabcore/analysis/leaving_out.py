"""The same replay with some rows left out."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fabcore._ledger.arguments import Batch, Lookups
from fabcore._ledger.folding import Folded
from fabcore.result import Result


class _FoldedWithout(Folded):
    """Rows drop out after preparation, so filled-in costs and slices stay as they were."""

    def __init__(self, whole: Folded, left_out: NDArray[np.bool_]) -> None:
        self._left_out = left_out
        super().__init__(whole.telemetry, whole.key, whole.experiences)

    def batches(self) -> Iterator[tuple[list[Batch], Lookups]]:
        offset = 0
        for pieces, lookups in super().batches():
            changed = []
            for piece in pieces:
                profile = piece.profile.astype(np.uint32)
                profile[self._left_out[offset : offset + len(profile)]] = len(lookups.class_of)
                offset += len(profile)
                changed.append(piece._replace(profile=profile))
            yield changed, lookups._replace(class_of=[*lookups.class_of, None])


def without(result: Result, left_out: NDArray[np.bool_]) -> Result:
    """Replay again. `left_out` has an entry per row of the operations."""
    folded = _FoldedWithout(result.folded, left_out)
    jobs = result.replayer.jobs(result.scenario, folded)
    return Result(result.replayer, result.scenario, folded, jobs)
