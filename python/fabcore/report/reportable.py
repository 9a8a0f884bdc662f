"""What gives a replay or a plan its report and its notebook display."""

import os
from pathlib import Path
from typing import overload

from fabcore._util import REPORT_SUFFIXES, check_path, write_text


class Reportable:
    """A subclass gives the page."""

    @overload
    def report(self, path: None = None) -> str: ...
    @overload
    def report(self, path: str | os.PathLike[str]) -> Path: ...
    def report(self, path: str | os.PathLike[str] | None = None) -> str | Path:
        """Write one HTML file that works offline and return its path, or return the HTML."""
        if path is None:
            return self._page()
        check_path(path, REPORT_SUFFIXES)
        write_text(self._page(), path)
        return Path(path)

    def _page(self) -> str:
        raise NotImplementedError
