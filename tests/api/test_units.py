"""Parsing of quantities, durations and versions."""

from decimal import Decimal

import pytest

from pilotage.api import units


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1.5Gi", 3 << 29),
        ("2k", 2000),
        ("250m", "0.25"),
        ("1e3", 1000),
        ("1E", 10**18),
        (0.5, "0.5"),
        ("1E3", 1000),
        ("0.5m", "0.0005"),
    ],
)
def test_quantities(text, value):
    assert units.quantity(text) == Decimal(value)


@pytest.mark.parametrize("text", ["", "1GB", "1gi", "-1", "1 Gi", "1Gi\n"])
def test_a_malformed_quantity_is_refused(text):
    with pytest.raises(ValueError, match="not a quantity"):
        units.quantity(text)


def test_durations_and_versions():
    assert [units.seconds(text) for text in ("1500ms", "3s", "0.5m")] == [1.5, 3, 30]
    assert units.version("8.4.10-log") == (8, 4, 10)
