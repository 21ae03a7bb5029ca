"""What is worth paying for the prompt cache."""

from subagent_worker.model import caching
from subagent_worker.model.prices import list_price


def test_warming_stops_once_it_has_cost_a_rewrite():
    price = list_price("claude-opus-5-5")

    assert [caching.worth_warming(price, "5m", times) for times in (0, 22, 24)] == [
        True,
        True,
        False,
    ]
