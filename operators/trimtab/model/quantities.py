"""Amounts such as `500m` and `1Gi`."""

from decimal import Decimal
from functools import lru_cache

_DECIMAL = ("n", "u", "m", "", "k", "M", "G", "T", "P", "E")
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")


@lru_cache(maxsize=1024)
def parse_quantity(value: str | float) -> Decimal:
    """Raises ValueError."""
    # It brings the whole `kubernetes` package, which is slow to load: parse nothing on import.
    from kubernetes.utils import quantity

    return Decimal(quantity.parse_quantity(value))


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
