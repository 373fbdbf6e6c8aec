"""Durations in Trimtab's own kinds."""

import pytest

from trimtab.model.lifetimes import parse_lifetime


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("7d", 604800), ("36h", 129600), ("90m", 5400), ("30s", 30), ("1d2h3m4s", 93784)],
)
def test_a_lifetime_is_read(text, seconds):
    assert parse_lifetime(text) == seconds


@pytest.mark.parametrize(
    "text", ["", "7", "0s", "0d0h", "-1h", "1.5h", "5ms", "1w", "1h1d", " 1h", "1h\n", "999999d"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="such as 7d"):
        parse_lifetime(text)
