import math

import pytest

from fabcore.wording import duration


@pytest.mark.parametrize(
    ("minutes", "text"),
    [
        (0, "0 min"),
        (0.999, "1 min"),
        (59.99, "1 h"),
        (1820 * 1440, "1,820 days"),
        (25 * 365.25 * 1440, "25 years"),
        (1e30, "over 1,000 years"),
        (math.inf, "over 1,000 years"),
        (math.nan, "n/a"),
    ],
)
def test_durations_at_the_edges_of_their_units(minutes, text):
    assert duration(minutes) == text
