"""List prices."""

from subagent_worker.model.prices import list_price


def test_a_long_context_is_priced_at_its_own_tier():
    price = list_price("claude-sonnet-4-5")

    assert (price.at(200_000).input, price.at(200_001).input) == (3, 6)
