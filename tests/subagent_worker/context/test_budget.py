"""How large a conversation may grow, and when a fresh one is cheaper."""

import pytest
from msgspec import structs

from events.errors import InputError
from events.spec import Model, Role
from subagent_worker.context.budget import ContextBudget, cheaper_to_hand_off, check_room
from subagent_worker.model.prices import list_price
from tests.support.story import MODEL


@pytest.mark.parametrize(
    ("model", "cheapest"),
    [("claude-opus-5", 80), ("claude-opus-5-5", 105), ("claude-fable-5-2", 140)],
)
def test_a_handoff_comes_near_the_cheapest_point_at_each_models_prices(model, cheapest):
    priced = Model(name=model, price=list_price(model))
    sizes = ((turn, 4300 + 2800 * turn) for turn in range(1, 200))

    due = next(size for turn, size in sizes if cheaper_to_hand_off(priced, "5m", 4300, size, turn))

    assert due == pytest.approx(cheapest * 1000, rel=0.1)


def role_with(ceiling):
    return Role(prompt="You work.", tools=("read",), model="m", ceiling=ceiling)


@pytest.mark.parametrize(
    ("window", "ceiling", "limit", "reply", "handoff_at"),
    [
        (200_000, None, 168_000, 32_000, 134_400),
        (200_000, 64_000, 64_000, 32_000, 51_200),
        (200_000, 500_000, 168_000, 32_000, 134_400),
        (1_000_000, None, 968_000, 32_000, 928_000),
        (8_000, None, 6_000, 4_500, 4_800),
    ],
)
def test_the_limit_leaves_room_for_a_reply_and_the_handoff_for_a_step(
    window, ceiling, limit, reply, handoff_at
):
    room = ContextBudget.of(role_with(ceiling), Model(name="m", window=window))

    assert (room.limit, room.reply_tokens(2000), room.handoff_at) == (limit, reply, handoff_at)


@pytest.mark.parametrize(
    ("ceiling", "tokens", "calls_left", "characters"),
    [
        (64_000, 1_000, 1, 24_000),
        (8_000, 1_000, 1, 4_000),
        (64_000, 60_800, 1, 9_000),
        (64_000, 60_800, 3, 3_000),
        (64_000, 60_800, 0, 9_000),
        (64_000, 70_000, 1, 700),
    ],
)
def test_the_results_of_a_turn_share_the_room_that_is_left(ceiling, tokens, calls_left, characters):
    room = ContextBudget.of(role_with(ceiling), MODEL)

    assert room.result_characters(tokens, calls_left) == characters


@pytest.mark.parametrize(
    ("window", "ceiling", "setting"),
    [(200_000, 4_000, r"\[roles.writer\] ceiling"), (5_000, None, r'\[models."m"\] window')],
)
@pytest.mark.parametrize(
    ("tool", "task"), [("x" * 9000, ""), ("", "é" * 4500)], ids=["tool", "task"]
)
def test_a_role_with_no_room_to_start_is_refused_with_the_setting_to_raise(
    window, ceiling, setting, tool, task
):
    roles, models = {"writer": role_with(ceiling)}, {"m": Model(name="m", window=window)}
    check_room(roles, models, {"read": "", "not granted": "x" * 9000}, "A short task")

    with pytest.raises(InputError, match=f"The writer needs .* raise {setting}"):
        check_room(roles, models, {"read": tool}, task)


@pytest.mark.parametrize(
    ("changes", "now", "turns", "cheaper"),
    [
        ({}, 150_000, 50, True),
        ({"cache": "off"}, 500_000, 3, False),
        ({"cache": "off"}, 500_000, 4, True),
        ({}, 24_000, 5000, False),
        ({"price": None}, 150_000, 50, False),
        ({}, 60_000, 20, False),
        ({"cache": "off"}, 60_000, 20, True),
    ],
)
def test_a_handoff_pays_only_after_many_costly_turns(changes, now, turns, cheaper):
    model = structs.replace(MODEL, **changes)

    assert cheaper_to_hand_off(model, "5m", 4000, now, turns) == cheaper
