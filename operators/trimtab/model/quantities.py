"""Amounts such as `500m` and `1Gi`."""

from decimal import Decimal

from kubernetes.utils import quantity


def parse_quantity(value: str | float) -> Decimal:
    """Raises ValueError."""
    return Decimal(quantity.parse_quantity(value))
