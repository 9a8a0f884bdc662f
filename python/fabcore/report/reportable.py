"""What gives a result or a plan its report and its notebook display."""

import os
from pathlib import Path
from typing import overload

from fabcore._util import output


class Reportable:
    """Subclasses import the pages when first asked, which keeps `import fabcore` quick."""

    @overload
    def report(self, path: None = None) -> str: ...
    @overload
    def report(self, path: str | os.PathLike[str]) -> Path: ...
    def report(self, path: str | os.PathLike[str] | None = None) -> str | Path:
        """Write one HTML file that works offline and return its path, or return the HTML."""
        if path is None:
            return self._page()
        output.check_path(path, output.REPORT_SUFFIXES)
        output.write_text(self._page(), path)
        return Path(path)

    def _page(self) -> str:
        raise NotImplementedError
