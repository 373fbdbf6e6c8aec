"""Durations as people write them in Trimtab's own kinds: with days, and in whole units."""

import re

# The digits are bounded so that any lifetime can be added to a date.
LIFETIME_PATTERN = "([0-9]{1,5}d)?([0-9]{1,6}h)?([0-9]{1,8}m)?([0-9]{1,9}s)?"
LIFETIME_IN_WORDS = "a duration above zero, such as 7d, 36h, 90m, 30s or 1d12h"
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse_lifetime(text: str) -> float:
    """Seconds from text such as `7d` or `1h30m`. Takes just what the CRDs' rule takes."""
    match = re.fullmatch(LIFETIME_PATTERN, text)
    terms = filter(None, match.groups()) if match else ()
    if seconds := sum(int(term[:-1]) * _SECONDS[term[-1]] for term in terms):
        return float(seconds)
    raise ValueError(f"expected {LIFETIME_IN_WORDS}")
