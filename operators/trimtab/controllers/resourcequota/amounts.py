"""Sums of resources, and their spelling."""

from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache

from trimtab.model.quantities import parse_quantity

Usage = Mapping[str, Decimal]

ZERO, ONE = Decimal(0), Decimal(1)
# Keeps sums exact: a pod may ask for 1e99.
LARGEST = Decimal(2**63 - 1)
_DECIMAL = ("n", "u", "m", "", "k", "M", "G", "T", "P", "E")
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")


@lru_cache(maxsize=1024)
def amount(text: str) -> Decimal:
    return min(parse_quantity(text), LARGEST)


def amounts(texts: Mapping[str, str]) -> dict[str, Decimal]:
    return {name: amount(text) for name, text in texts.items()}


def add(total: dict[str, Decimal], more: Usage) -> dict[str, Decimal]:
    for name, value in more.items():
        total[name] = total.get(name, ZERO) + value
    return total


def raise_to(total: dict[str, Decimal], least: Usage) -> dict[str, Decimal]:
    for name, value in least.items():
        total[name] = max(total.get(name, ZERO), value)
    return total


def spell(name: str, value: Decimal) -> str:
    """In a form that the server keeps. Bytes get whichever of `1Gi` and `1G` has fewer digits."""
    if not value:
        return "0"
    forms = [_with_suffix(int(value.scaleb(9)), 1000, _DECIMAL)]
    is_bytes = name.endswith(("memory", "storage")) or "hugepages-" in name
    if is_bytes and value % 1024 == 0:
        forms.insert(0, _with_suffix(int(value), 1024, _BINARY))
    number, suffix = min(forms, key=lambda form: form[0])
    return f"{number}{suffix}"


def _with_suffix(number: int, base: int, suffixes: tuple[str, ...]) -> tuple[int, str]:
    step = 0
    while number % base == 0 and step < len(suffixes) - 1:
        number, step = number // base, step + 1
    return number, suffixes[step]
