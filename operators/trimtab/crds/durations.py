"""The field for a duration. `parse_lifetime` reads it."""

from typing import Any

from trimtab.crds.schema import checked, rule, string
from trimtab.model.lifetimes import LIFETIME_IN_WORDS, LIFETIME_PATTERN
from trimtab.model.objects import Json


def duration(description: str, **more: Any) -> Json:
    return checked(
        string(description, maxLength=32, **more),
        rule(
            f"self.matches('^{LIFETIME_PATTERN}$') && self.matches('[1-9]')",
            f"must be {LIFETIME_IN_WORDS}",
        ),
    )
