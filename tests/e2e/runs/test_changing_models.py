"""A run goes on with another model, or with other tools."""

from ops.runs import status, steering
from ops.testing import HttpError, Reply, call, thinking
from tests.support.scripts import dispatch, in_turn, play, report, write

CHECK = "test -f a"
REFUSAL = Reply("No.", stop_reason="refusal", category="cyber")
LOOKS = [thinking("Hm."), call("read", path="README.md")]


def only_with(model, turn):
    return lambda request: turn if request.model == model else REFUSAL


async def test_after_a_refusal_the_fallback_goes_on_with_the_conversation(world):
    judge = [LOOKS, only_with("claude-opus-4-8", call("verdict"))]

    view = await world.run(play(subagent=[write("a"), report()], judge=judge), CHECK, solo=True)

    assert view.run.state == "achieved" and "A project." in world.api.requests[-1].latest
    (notice,) = status.status(view)["notices"]
    assert "(cyber)" in notice and "goes on with claude-opus-4-8" in notice


async def test_if_that_refuses_too_a_subagent_fails_and_a_lead_waits_for_another_model(world):
    script = play(
        lead=[dispatch("shy one"), only_with("claude-opus-5", dispatch("bold one")), report()],
        shy=[REFUSAL],
        bold=[write("a"), report()],
    )
    view = await world.run(script, CHECK)
    assert "sub-1 failed:\nThe model claude-opus-4-8 refused" in world.requests("lead")[1].latest
    assert "(cyber)" in view.run.paused and "resume --model" in view.run.paused

    world.configure(model="claude-opus-5")
    await steering.resume(world.session, view)

    assert (await world.settle(view)).run.state == "achieved"
    assert world.requests("bold")[0].model == "claude-opus-5"
    assert "It goes on with claude-opus-5;" in world.told[-2]


def hands_off_or(turn):
    def reply(request):
        if "<handoff-due>" in request.latest:
            return call("handoff", summary="The file is written.")
        return report() if "The file is written." in request.opening else turn(request)

    return reply


async def test_a_new_grant_is_taken_up_through_a_handoff(world):
    script = play(subagent=hands_off_or(in_turn(write("a"), HttpError(402))))
    view = await world.run(script, CHECK, solo=True)

    world.settings('[roles.subagent]\ngrant = ["web_search"]')
    world.configure()
    await steering.resume(world.session, view)

    assert (await world.settle(view)).run.state == "achieved"
    assert ["web_search" in each.tools for each in world.requests("subagent")[-2:]] == [False, True]
    assert "The subagent gains web_search" in world.told[-2]


async def test_a_conversation_that_is_refused_for_good_can_be_left_with_a_note(world):
    working = hands_off_or(lambda _: write("a", "poison " * 1000))

    def subagent(request):
        return HttpError(400, "Odd") if "poison " * 1000 in request.text else working(request)

    view = await world.run(play(subagent=subagent), CHECK, solo=True)
    assert "resume --handoff" in view.run.paused

    await steering.resume(world.session, view, handoff=True)

    assert (await world.settle(view)).run.state == "achieved"
