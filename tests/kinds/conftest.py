"""Trimtab's own kinds, served by a default installation beside a running stock manager."""

import pytest

from tests.support.beside import start_beside_stock


@pytest.fixture(scope="package")
def cluster():
    with start_beside_stock() as started:
        yield started
