"""Requests that carry the person's words: a message, or the answer to a question."""

import re
import unicodedata

from coordinator import goals, proposals
from coordinator.facts import Facts
from coordinator.requests.lifecycle import accept, require_open
from events.decision import NOTHING, Decision, record
from events.errors import InputError
from events.spec import Spec
from events.state.dialogue import QuestionState
from events.state.run import RunState
from events.text import Text, well_formed
from events.vocabulary import Answered, Asked, Said

_YES = (
    "y|yes|yep|yeah|ok(ay)?|sure|please|go( on| ahead)?( anyway)?|continue|proceed|confirm|lgtm"
    "|(looks|sounds) (good|right)|(that['\N{RIGHT SINGLE QUOTATION MARK}]s |that is )?"
    "(right|correct)|ja|oui|s[ií]|да|是的?|好的?|可以|继续|はい|네"
)
# What may follow a yes without adding anything to it.
_THANKS = "thanks|thank you|danke|merci|gracias|спасибо|谢谢"
_DO_IT = "(drop|apply|do|change) (it|that)"
_NO = frozenset(("n", "no", "stop"))


def say(run: RunState, facts: Facts, text: str, to: str | None = None) -> Decision:
    require_open(run)
    if to and to not in run.agents.live:
        at_work = ", ".join(run.agents.live) or "none"
        raise InputError(f"No agent {to!r} is at work in run {run.id}. At work: {at_work}.")
    kind = run.agents[to].kind if to else "step"
    said = message(text, None if kind == "step" else to)
    if facts.goal and kind != "examiner" and _is_review_ahead(run, facts.spec):
        return said + goals.freeze(goals.with_message(run, facts.goal, tidy(text)), amended=False)
    return said


def message(text: str, to: str | None = None) -> Decision:
    words = tidy(text)
    return record(Said(Text.of(words), to), blobs=[words.encode()])


def answer(
    run: RunState, facts: Facts, question: str, text: str, *, literal: bool = False
) -> Decision:
    """Answer a question. A number picks an option, unless it is one itself or is `literal`."""
    asked, words = open_question(run, question).asked, tidy(text)
    if not (literal or words in asked.options):
        words = {str(n): option for n, option in enumerate(asked.options, 1)}.get(words, words)
    plain = words.lower().rstrip(".!")
    if asked.topic == "verdict" and plain == "accept":
        return accept(run)
    if asked.topic in ("confirm", "baseline") and plain in _NO:
        raise InputError(
            "Say what should change, or use `perennial amend`. `perennial cancel` ends the run."
        )
    agreed = asked.topic in ("confirm", "baseline", "proposal") and _is_plain_yes(words, asked)
    replans = _is_about_plan(run, facts.spec, asked) and not (agreed or plain in _NO)
    answered = record(Answered(question, Text.of(words), agreed, replans), blobs=[words.encode()])
    proposal = facts.proposals.get(question) if agreed else None
    goal = proposals.applied(run, facts, proposal) if proposal else facts.goal
    return answered + (goals.freeze(goal) if goal and goal != facts.goal else NOTHING)


def open_question(run: RunState, name: str | None = None) -> QuestionState:
    """The open question with this id, or else the oldest."""
    if found := run.dialogue.open.get(name or next(iter(run.dialogue.open), "")):
        return found
    raise InputError(f"Run {run.id} has no such open question. `perennial say` steers a run.")


def tidy(text: str) -> str:
    if not text.strip():
        raise InputError("The text is empty. Say what you want the run to know.")
    return well_formed(text.strip())


def _is_review_ahead(run: RunState, spec: Spec) -> bool:
    steps = spec.workflow.steps
    ahead = steps[steps.index(spec.workflow.step(run.attempt.step)) :] if run.attempt else steps
    return spec.review and any(step.exam == "verdict" and step.role for step in ahead)


def _is_about_plan(run: RunState, spec: Spec, asked: Asked) -> bool:
    if asked.topic == "confirm" and run.attempt:
        return spec.workflow.step(run.attempt.step).produces == "goal"
    return asked.topic == "proposal" and asked.agent is None


def _is_plain_yes(text: str, asked: Asked) -> bool:
    """Whether it says yes and nothing else: "Yes, go on." does, and "yes, but later" does not."""
    words = re.sub(r"[\s,.!、。]+", " ", unicodedata.normalize("NFKC", text).casefold()).strip()
    further = [_YES, _THANKS, _DO_IT] if asked.proposal else [_YES, _THANKS]
    return bool(re.fullmatch(f"({_YES})( ({'|'.join(further)}))*", words))
