import subprocess
import sys

import pytest

from trimtab.model.quantities import parse_quantity, spell_quantity

LOAD_EVERY_CONTROLLER = """
import importlib, pkgutil, sys
from trimtab.model.quantities import parse_quantity

print("kubernetes" in sys.modules)
import trimtab.controllers

for module in pkgutil.walk_packages(trimtab.controllers.__path__, "trimtab.controllers."):
    importlib.import_module(module.name)
print(parse_quantity.cache_info().misses)
"""


@pytest.mark.parametrize(
    ("text", "decimal", "binary"),
    [
        ("0Gi", "0", "0"),
        ("0.000000001", "1n", "1n"),
        ("-1.5", "-1500m", "-1500m"),
        ("2000", "2k", "2k"),
        ("1Mi", "1048576", "1Mi"),
        ("128M", "128M", "125000Ki"),
        ("1e21", "1000E", "953674316406250Mi"),
    ],
)
def test_spelling(text, decimal, binary):
    value = parse_quantity(text)
    assert (spell_quantity(value), spell_quantity(value, binary=True)) == (decimal, binary)


def test_no_import_loads_the_parser():
    output = subprocess.check_output([sys.executable, "-c", LOAD_EVERY_CONTROLLER], text=True)
    assert output.split() == ["False", "0"]
