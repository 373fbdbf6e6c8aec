"""Autoscalers count in whole thousandths, so that every manager rounds alike."""

import math
from functools import lru_cache

from trimtab.model.quantities import parse_quantity

_DECIMAL: tuple[str, ...] = ("m", "", "k", "M", "G", "T", "P", "E")
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_LARGEST = 2**63 - 1


@lru_cache(maxsize=256)
def thousandths(quantity: str | float) -> int:
    """Rounded up. Raises ValueError."""
    try:
        amount = parse_quantity(str(quantity)) * 1000
        if abs(amount) <= _LARGEST:
            return math.ceil(amount)
    except ArithmeticError:
        pass
    raise ValueError(f"the quantity {quantity!r} is out of range")


def as_quantity(amount: int, resource: str = "") -> str:
    """As the server spells it, so that an unchanged status compares equal."""
    if not amount:
        return "0"
    step, suffixes, scale = 1000, _DECIMAL, 0
    if resource == "memory" and amount % (1000 * 1024) == 0:
        amount, step, suffixes = amount // 1000, 1024, _BINARY
    while amount % step == 0 and scale < len(suffixes) - 1:
        amount, scale = amount // step, scale + 1
    return f"{amount}{suffixes[scale]}"
