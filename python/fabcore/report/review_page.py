"""The one page of a review."""

from collections.abc import Sequence

from fabcore._native import __version__
from fabcore.analysis.review import Review
from fabcore.answers import Grid, templates_of


def review_page(review: Review, grids: Sequence[Grid]) -> str:
    template = templates_of("fabcore.report").get_template("review.html")
    return str(template.render(review=review, grids=grids, version=__version__))
