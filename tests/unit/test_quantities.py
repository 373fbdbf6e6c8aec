import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.utils import quantity

from trimtab.model.quantities import parse_quantity, spell_quantity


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


@given(
    st.from_regex(
        r"[+-]?([0-9]{1,18}\.?[0-9]{0,9}|\.[0-9]{1,9})([numkKMGTPE]|[KMGTPE]i|[eE][+-]?[0-9]{1,2})?",
        fullmatch=True,
    )
)
@settings(max_examples=500)
def test_parsing_agrees_with_the_client_library(text):
    assert parse_quantity(text) == quantity.parse_quantity(text)


@pytest.mark.parametrize("text", ["", "Gi", "1ki", "1GB", "1.2.3", "inf", "NaN1", "1e9999999Ei"])
def test_what_is_no_quantity(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)


def test_a_number_equals_its_text():
    assert (parse_quantity(0.1), parse_quantity(3)) == (parse_quantity("100m"), parse_quantity("3"))
