"""Requests that carry the person's words: a message, or the answer to a question."""

import re
import unicodedata

from coordinator.requests.lifecycle import accept, require_open
from events.decision import Decision, record
from events.errors import InputError
from events.state.dialogue import QuestionState
from events.state.run import RunState
from events.text import Text, well_formed
from events.vocabulary import Answered, Said

_YES = re.compile(
    "y|yes|yep|ok(ay)?|sure|(yes )?please|go( on| ahead)?( anyway)?|continue|proceed|confirm|lgtm"
    "|looks good|ja|oui|s[ií]|да|是的?|好的?|可以|继续|はい|네"
)
_NO = frozenset(("n", "no", "stop"))


def say(run: RunState, text: str, to: str | None = None) -> Decision:
    require_open(run)
    if to and to not in run.agents.live:
        at_work = ", ".join(run.agents.live) or "none"
        raise InputError(f"No agent {to!r} is at work in run {run.id}. At work: {at_work}.")
    return message(text, to if to and run.agents[to].kind != "step" else None)


def message(text: str, to: str | None = None) -> Decision:
    words = tidy(text)
    return record(Said(Text.of(words), to), blobs=[words.encode()])


def answer(run: RunState, question: str, text: str) -> Decision:
    """A number picks one of the question's options, unless it is an option itself."""
    asked, words = open_question(run, question).asked, tidy(text)
    if words not in asked.options:
        words = {str(n): option for n, option in enumerate(asked.options, 1)}.get(words, words)
    plain, is_yes_or_no = words.lower().rstrip(".!"), asked.topic in ("confirm", "baseline")
    if asked.topic == "verdict" and plain == "accept":
        return accept(run)
    if is_yes_or_no and plain in _NO:
        raise InputError(
            "Say what should change, or use `perennial amend`. `perennial cancel` ends the run."
        )
    agreed = is_yes_or_no and _is_plain_yes(words)
    return record(Answered(question, Text.of(words), agreed), blobs=[words.encode()])


def open_question(run: RunState, name: str | None = None) -> QuestionState:
    """The open question with this id, or else the oldest."""
    if found := run.dialogue.open.get(name or next(iter(run.dialogue.open), "")):
        return found
    raise InputError(f"Run {run.id} has no such open question. `perennial say` steers a run.")


def tidy(text: str) -> str:
    if not text.strip():
        raise InputError("The text is empty. Say what you want the run to know.")
    return well_formed(text.strip())


def _is_plain_yes(text: str) -> bool:
    """Whether it says yes and nothing else: "Yes, go on." does, and "yes, but later" does not."""
    parts = re.split("[,.!、。]", unicodedata.normalize("NFKC", text).casefold())
    said = [part.strip() for part in parts if part.strip()]
    return bool(said) and all(map(_YES.fullmatch, said))
