"""`perennial ask`, and what the terminal says of a run that is paused or that nobody works on."""

import pytest

import perennial
from events.errors import InputError, ReportableError
from events.money import Price
from events.spec import Model
from ops.ask.asking import ask
from ops.ask.cap import MOST_TOKENS, MOST_TURNS, Cap
from ops.gc import free
from ops.runs import steering
from ops.runs.stalls import stall_of
from ops.settings import load
from ops.testing import HttpError, Reply, StandIn, call, thinking
from tests.support.commands import printed_json, typed
from tests.support.machine import clean_environment, eventually
from tests.support.scripts import bash, dispatch, in_turn, play, report, write

LOOK = call("read", path="README.md")


@pytest.mark.parametrize("price", [Price(5, 25, 0.5, 6.25, 10), Price(0, 0, 0, 0, 0), None])
@pytest.mark.parametrize("usd", [0.05, 0.5, 100])
def test_the_cap_holds_at_worst_and_announces_the_last_turn(price, usd):
    cap, spent, context, turns = Cap(Model(name="m", price=price), usd), 0, 3_000, []

    while allowance := cap.allowance(spent, len(turns), context):
        turns.append(allowance.is_last)
        reply = allowance.reply_tokens
        spent += (
            (context * price.cache_write + reply * price.output) / 1e6 if price else context + reply
        )
        context += reply + 6_000

    assert spent <= (usd if price else MOST_TOKENS) and len(turns) <= MOST_TURNS
    assert turns == [False] * (len(turns) - 1) + [True]


async def test_it_answers_from_the_run_alone_and_leaves_no_trace(world):
    (secret := world.folder / "secret").write_text("SECRET of the home")
    (hidden := world.folder / "hidden").mkdir()
    (hidden / "test.sh").write_text("echo SECRET output; exit 1")
    world.files({"private/key": "SECRET kept from agents"})
    world.settings('hide = ["private"]')
    inside = [
        call("read", file_path=f"{world.project}/a.txt"),
        call("grep", pattern="ma.e|SECRET"),
        call("diff"),
        call("recall", query="SECRET zebra"),
        call("read", path="link"),
    ]
    outside = [
        *(call("read", path=each) for each in (str(secret), "../secret", "~/x", "private/key")),
        call("read", path="blob:../../../../secret"),
        call("glance", command="touch x"),
        call("diff", agent="--output=x"),
        call("grep", pattern="\0"),
    ]
    script = play(
        subagent=[[write("a.txt"), bash(f"ln -s {secret} link")], report("Chose a zebra.")],
        answerer=[[thinking("Hm."), *inside], outside, "It failed.\x1b]0;owned\x07"],
    )
    options = {
        "hidden_checks": ("sh test.sh # SECRET",),
        "hidden": hidden,
        "flags": {"rounds": "1"},
    }
    view = await world.run(script, "test -f a.txt", solo=True, **options)
    for process in world.processes:
        await process.kill()
    await view.refresh()
    before = (view.run.position, sorted(view.files.root.rglob("*")))

    done = await typed(world.project, "ask", "last", "-", input="Why did it fail?")

    assert done.stdout == "It failed.\\x1b]0;owned\\x07\n" and "tokens" in done.stderr
    first, second, third = world.requests("answerer")
    for part in ("not_achieved", "c1 proved", "c2 failed", "Chose a zebra", "Why did it fail?"):
        assert part in first.opening
    assert first.tools == ["read", "grep", "diff", "recall"]
    seen = ["1\tmade", "a.txt:1:made", "+made", "zebra", str(secret)]
    assert all(part in each.text for part, each in zip(seen, second.results, strict=True))
    assert [each.is_error for each in third.results] == [True] * len(outside)
    assert "SECRET" not in first.opening + second.latest + third.latest
    await view.refresh()
    assert (view.run.position, sorted(view.files.root.rglob("*"))) == before

    await free(view, force=True)
    await world.session.log.archive(view.run.id)
    answer = await (await perennial.AsyncClient(world.project).attach("last")).ask("@- why?")
    assert answer.text.startswith("It failed.") and answer.complete and answer.usage.cost_usd > 0
    files, *_, recalled, _ = world.requests("answerer")[-2].results
    assert files.is_error and "freed" in files.text and "zebra" in recalled.text


async def test_faults_the_cap_and_whose_key_goes_where(world):
    turns = []
    asking = [call("ask", question="Ready?")]
    view = await world.run(play(subagent=asking, answerer=lambda r: turns[0](r)), "true", solo=True)

    async def asked(turn, *flags):
        turns[:] = [turn]
        return await printed_json(world.project, "ask", "last", "What now?", *flags)

    overloaded = HttpError(529, retry_after=0)
    no_effort = HttpError(400, "effort is not supported")
    assert (await asked(in_turn(overloaded, no_effort, "Answer it.")))["answer"] == "Answer it."
    with pytest.raises(ReportableError, match=r"There is no answer\. The API is overloaded"):
        await asked(lambda _: overloaded)

    endless = await asked(lambda _: Reply("So far, so good.", LOOK))
    assert (endless["turns"], endless["complete"]) == (MOST_TURNS, False)
    assert endless["answer"].startswith("So far") and "A question waits" in endless["answer"]
    assert "last turn" in world.api.requests[-1].latest
    dear = await asked(lambda r: Reply(LOOK, output_tokens=r.body["max_tokens"]), "--budget", "0.2")
    assert 0.1 < dear["usage"]["cost_usd"] <= 0.2 and "`ask_budget`" in dear["answer"]
    assert (await asked(None, "--budget", "0.001"))["turns"] == 0
    with pytest.raises(InputError, match="--budget"):
        await asked(None, "--budget", "lots")
    with pytest.raises(InputError, match="The question is empty"):
        await ask(world.session, view, " ")

    requests = len(world.api.requests)
    with StandIn(play(answerer=["From elsewhere."]), key="another-key") as other:
        world.setenv(ANTHROPIC_API_KEY=other.key, ANTHROPIC_BASE_URL=other.url)
        assert (await asked(None))["answer"] == "From elsewhere."
    assert len(world.api.requests) == requests
    world.setenv(ANTHROPIC_API_KEY="", ANTHROPIC_BASE_URL="")
    with pytest.raises(InputError, match="There is no API key"):
        await asked(None)


async def test_a_run_that_is_paused_or_that_nobody_works_on_says_so(world):
    script = play(lead=[dispatch("maker")], maker=[call("ask", question="Ready?")])
    view = await world.run(script, "false")

    async def printed(*arguments):
        return (await typed(world.project, *arguments)).stdout

    assert (await printed_json(world.project, "status", "last"))["stalled"] is None
    await printed("pause", "last")
    shown = await printed("status", "last")
    assert "paused. Paused by the person." in shown and "sub-1 (maker) asks: Ready?" in shown
    await world.process("worker").drain()
    for command in ("say", "answer"):
        receipt = await printed(command, "last", "Go")
        assert f"kept until it is resumed: perennial resume {view.run.id}" in receipt
    assert "stalled" not in await printed("list")

    await steering.resume(world.session, await view.latest())
    await eventually(lambda: stall_of(world.session, view.run))
    why = "Nobody works on it: no worker is up. It goes on when one is started: perennial up"
    assert f"stalled. {why}" in await printed("status", "last") and why in await printed("list")
    (listed,) = await printed_json(world.project, "list", "--state", "stalled")
    shown = await printed_json(world.project, "status", "last")
    assert [(each["state"], each["stalled"]) for each in (listed, shown)] == [("running", why)] * 2

    world.session.config = load(world.project, environment=clean_environment(world.folder))
    assert (await stall_of(world.session, view.run)).endswith(f"perennial resume {view.run.id}")
