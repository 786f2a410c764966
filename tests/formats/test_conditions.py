"""Conditions that a model of format 2 remembers."""

import pytest

from leastaction.archive.earlier.conditions import migrated
from leastaction.tables import formula


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Reactor - Temp > -5 AND not (Order / h < +1e-3)", ["Reactor - Temp", "Order / h"]),
        ("-dP > 1 or state = 'a - b' and `x - y` > - 2", ["-dP", "state", "x - y"]),
        ("10 < FI-101.PV < 90 and note rate != 0", ["FI-101.PV", "note rate"]),
    ],
)
def test_a_name_with_signs_stays_a_name(text, names):
    new = migrated({"reading": {"valid_when": text}})["reading"]["valid_when"]
    assert formula.names(formula.condition(new)) == names
    assert ("FI" in text) == (new == text)
