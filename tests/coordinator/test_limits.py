"""Which limits a run gets."""

import pytest

from coordinator import limits
from events.errors import InputError
from events.spec import Model
from events.vocabulary import LimitsSet
from tests.support.story import MODEL

PRICED = {"model": MODEL}
UNPRICED = PRICED | {"local": Model(name="local", fallback="model")}
MIXED = PRICED | {"local": Model(name="local")}


@pytest.mark.parametrize(
    ("wanted", "models", "is_default", "expected"),
    [
        (LimitsSet(20, 9, 2), PRICED, True, LimitsSet(20, 9, 2)),
        (LimitsSet(5), PRICED, False, LimitsSet(5)),
        (LimitsSet(50, None, 2), UNPRICED, True, LimitsSet(None, 5_000_000, 2)),
        (LimitsSet(50), MIXED, True, LimitsSet(50, 5_000_000)),
        (LimitsSet(50, 9), UNPRICED, True, LimitsSet(None, 9)),
        (LimitsSet(), MIXED, False, LimitsSet()),
    ],
)
def test_the_default_budget_becomes_tokens_if_a_price_is_unknown(
    wanted, models, is_default, expected
):
    assert limits.initial(wanted, models, is_default_budget=is_default) == expected


@pytest.mark.parametrize(
    ("changes", "models", "expected"),
    [
        ({}, PRICED, LimitsSet(5, 9, 2)),
        ({"usd": 7}, PRICED, LimitsSet(7, 9, 2)),
        ({"usd": None, "hours": 3}, MIXED, LimitsSet(None, 9, 3)),
    ],
)
def test_a_change_keeps_the_limits_that_it_does_not_name(changes, models, expected):
    assert limits.changed(LimitsSet(5, 9, 2), changes, models) == expected


def test_a_budget_that_the_person_gives_needs_every_price():
    with pytest.raises(InputError, match="price of local is unknown"):
        limits.initial(LimitsSet(5), MIXED, is_default_budget=False)
    with pytest.raises(InputError, match="price of local is unknown"):
        limits.changed(LimitsSet(), {"usd": 5}, MIXED)
