"""How large a conversation may grow, and when a fresh one is cheaper."""

import pytest

from events.spec import Model
from subagent_worker.context.budget import cheaper_to_hand_off
from subagent_worker.model.prices import list_price


@pytest.mark.parametrize(
    ("model", "cheapest"),
    [("claude-opus-5", 80), ("claude-opus-5-5", 105), ("claude-fable-5-2", 140)],
)
def test_a_handoff_comes_near_the_cheapest_point_at_each_models_prices(model, cheapest):
    priced = Model(name=model, price=list_price(model))
    sizes = ((turn, 4300 + 2800 * turn) for turn in range(1, 200))

    due = next(size for turn, size in sizes if cheaper_to_hand_off(priced, "5m", 4300, size, turn))

    assert due == pytest.approx(cheapest * 1000, rel=0.1)
