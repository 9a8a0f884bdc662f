"""Columns that wait in a temporary file, which has no name and goes when they do."""

import pickle
import tempfile
import threading
import weakref

from fabcore._util import Encoded
from fabcore.errors import InputError


class Spill:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, column: Encoded) -> int:
        """Return the place to `get` the column from."""
        with self._lock:
            place = self._file.seek(0, 2)
            try:
                pickle.dump(column, self._file)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"{tempfile.gettempdir()}: cannot hold the input's rows ({error.strerror});"
                    " set TMPDIR to a folder with more room, or ingest the files first"
                ) from error
        return place

    def get(self, place: int) -> Encoded:
        with self._lock:
            self._file.seek(place)
            column: Encoded = pickle.load(self._file)
        return column
