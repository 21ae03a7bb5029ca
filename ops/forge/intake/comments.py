"""The comments that intake writes. A hidden key at the start of each says which one it is."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from events.state.view import RunView
from events.text import name_of, one_line
from ops.forge.api.types import Comment
from ops.forge.ci_files import CiChangeError
from ops.forge.description import criteria_table, public
from ops.forge.markup import bullets, fenced, folded, plain
from ops.reports import wording
from ops.reports.numbers import spending
from ops.runs import status

MOST_QUOTED = 30_000
_KEY = re.compile(r"<!-- perennial ([\w-]+) -->")
_WRITERS = "Only people who can write to this repository are heard."


class Post(NamedTuple):
    key: str
    text: str

    @property
    def body(self) -> str:
        return f"<!-- perennial {self.key} -->\n{self.text}"

    def is_shown_by(self, comment: Comment | None) -> bool:
        return comment is not None and comment.body.split() == self.body.split()


def own(comments: Iterable[Comment], me: str | None) -> dict[str, Comment]:
    """By key. Anyone can type one, and a person may share the token's account, so both count."""
    mine = (each for each in comments if (each.author == me if me else each.is_bot))
    return {found[1]: each for each in mine if (found := _KEY.match(each.body))}


def progress_key(run: str) -> str:
    return f"{run}-progress"


def question_key(run: str, question: str) -> str:
    return f"{run}-question-{question}"


def progress(view: RunView) -> Post:
    """The cost is left out while it changes, since a forge allows few writes."""
    run, shown = view.run, status.status(view)
    step = f", at the step {plain(shown['step'])}" if run.active and shown["step"] else ""
    reason = "It has a question." if shown["question"] and not run.paused else shown["reason"]
    parts = [
        f"perennial run `{run.id}` is **{run.state.replace('_', ' ')}**{step}. {plain(reason)}",
        "Comment `/perennial resume` once the cause is gone." if run.paused else "",
        f"Pull request: {shown['pull_request']}" if shown["pull_request"] else "",
        bullets([f"{each['title']}: {each['state']}" for each in shown["milestones"]])
        if wording.milestones(view)
        else "",
        criteria_table(list(map(public, shown["criteria"]))),
        folded("Commits", bullets([each.title for each in reversed(run.branch.merges)])),
        "" if run.active else f"{spending(run.budget.tally)}.",
    ]
    return Post(progress_key(run.id), "\n\n".join(filter(None, parts)).strip())


def question(view: RunView) -> Post | None:
    """One at a time, so that it is plain which a reply answers."""
    if not view.run.dialogue.open:
        return None
    asked = status.questions(view)[0]
    options = (f"{n}. {plain(each)}" for n, each in enumerate(asked["options"], 1))
    parts = [
        f"perennial run `{view.run.id}` asks:",
        fenced(asked["details"], MOST_QUOTED),
        *(plain(line, 2000) for line in asked["text"].splitlines()[:20]),
        "\n".join(options) if asked["agent"] else "",
        f"The next comment answers it. {_WRITERS}",
    ]
    return Post(question_key(view.run.id, asked["id"]), "\n\n".join(filter(None, parts)))


def refusals(view: RunView) -> list[Post]:
    return [
        Post(f"{view.run.id}-refused-{name_of(key.encode())[:8]}", plain(why))
        for key, why in view.run.forge.refusals.items()
    ]


def not_started(run: str, why: str) -> Post:
    advice = "To try again, remove the label and add it again."
    return Post(progress_key(run), f"perennial did not start. {plain(why)} {advice}")


def not_pushed(view: RunView, error: Exception) -> Post:
    if not isinstance(error, CiChangeError):
        key = f"{view.run.id}-not-pushed-{view.run.ended_position}"
        return Post(key, f"The work is not pushed yet. {plain(one_line(str(error), 900))}")
    digest = error.change.digest
    rest = f"**That is not all of it.** Read the rest with `perennial diff {view.run.id}`."
    parts = [
        "The work is not pushed, because it changes files that the CI would run with its secrets:",
        bullets(error.change.paths),
        fenced(error.diff, MOST_QUOTED),
        rest if len(error.diff) > MOST_QUOTED else "",
        f"To allow exactly this, comment `/perennial allow-ci {digest}`. {_WRITERS}",
    ]
    return Post(f"{view.run.id}-ci-{digest}", "\n\n".join(filter(None, parts)))
