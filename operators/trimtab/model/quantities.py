"""Amounts such as `500m` and `1Gi`."""

import contextlib
from decimal import Decimal
from functools import lru_cache
from string import ascii_letters

_DECIMAL = ("n", "u", "m", "", "k", "M", "G", "T", "P", "E")
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_FACTORS = {
    **{suffix: Decimal(1000) ** power for power, suffix in enumerate(_DECIMAL, start=-3)},
    **{suffix: Decimal(1024) ** power for power, suffix in enumerate(_BINARY)},
    "K": Decimal(1000),
}


@lru_cache(maxsize=1024)
def parse_quantity(value: str | float) -> Decimal:
    """Raises ValueError. The `kubernetes` package's parser would add 0.3 s to every start."""
    text = str(value).strip()
    digits = text.rstrip(ascii_letters)
    suffix = text.removeprefix(digits)
    with contextlib.suppress(ArithmeticError):
        if (number := Decimal(digits)).is_finite() and suffix in _FACTORS:
            return number * _FACTORS[suffix] if suffix else number
    raise ValueError(f"{value!r} is not a quantity such as 500m or 1Gi")


def spell_quantity(value: Decimal, *, binary: bool = False) -> str:
    """As the server spells it, so that an unchanged status compares equal.

    With `binary`, a multiple of 1024 gets a suffix such as `Ki`.
    """
    if not value:
        return "0"
    if binary and value % 1024 == 0:
        return _with_suffix(int(value), 1024, _BINARY)
    return _with_suffix(int(value.scaleb(9)), 1000, _DECIMAL)


def _with_suffix(number: int, base: int, suffixes: tuple[str, ...]) -> str:
    step = 0
    while number % base == 0 and step < len(suffixes) - 1:
        number, step = number // base, step + 1
    return f"{number}{suffixes[step]}"
