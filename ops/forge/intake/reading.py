"""Reads what the forge says about one run, and keeps only what its writers have said."""

from dataclasses import dataclass, field
from datetime import datetime

from events.state.run import RunState
from ops.forge.api.errors import NotFoundError
from ops.forge.api.types import Comment, PullRequest
from ops.forge.intake import comments
from ops.forge.intake.rules import COMMAND, News, Words
from ops.forge.pulls import STATUS_NAME
from ops.forge.remote import Remote
from ops.forge.untrusted import own_words


@dataclass
class Thread:
    """An issue and its pull request, as one poll found them."""

    issue: int
    pull: PullRequest | None
    own: dict[str, Comment] = field(default_factory=dict)  # Intake's comments, by key.
    news: News = field(default_factory=News)

    @property
    def current(self) -> int:
        """Where the conversation is now."""
        return self.pull.number if self.pull and self.pull.is_open else self.issue


async def read(
    remote: Remote, run: RunState, branch: str, issue: int, since: datetime
) -> Thread | None:
    """None if the issue was deleted."""
    forge = remote.forge
    try:
        is_open = (await forge.issue(issue)).is_open
    except NotFoundError:
        return None
    pull = None
    if run.forge.pull:
        pull = await forge.pull(int(run.forge.pull.url.rpartition("/")[2]))
    elif run.ended and run.branch.has_work:  # A job may have died just after opening it.
        pull = await forge.pull_for(branch)
    thread, said = Thread(issue, pull), list[Comment]()
    for number in (issue, *([pull.number] if pull else [])):
        found = await forge.comments(number)
        thread.own |= (own := comments.own(found, remote.me))
        said += [c for c in found if not (c in own.values() or c.is_bot or c.at < since)]
    if not is_open or (pull and not pull.is_open):
        thread.news = News(is_closed=True)
        return thread

    words = [each for c in sorted(said, key=lambda c: c.id) if (each := _words(run, thread, c))]
    for review in await forge.review_comments(pull.number) if pull else ():
        place = f"On {review.path}, line {review.line or '?'}: " if review.path else ""
        if not review.is_bot and (text := own_words(review.body)):
            words.append(Words(f"review-{review.key}", review.author, place + text, "review"))
    unheard = [each for each in words if each.key not in run.forge.heard]
    writers = {who for who in {each.author for each in unheard} if await forge.can_write(who)}
    checks = await forge.checks(run.forge.pull.pushed) if run.forge.pull and run.ended else []
    failures = (each for each in checks if each.state == "failure" and each.name != STATUS_NAME)
    thread.news = News(False, tuple(w for w in unheard if w.author in writers), tuple(failures))
    return thread


def _words(run: RunState, thread: Thread, comment: Comment) -> Words | None:
    """Other comments are people talking among themselves."""
    key, text = f"comment-{comment.id}", own_words(comment.body)
    command, question = COMMAND.match(text), next(iter(run.dialogue.open), "")
    asked = thread.own.get(comments.question_key(run.id, question))
    text = command[1] if command else text
    if asked and comment.id > asked.id and text and not (command and run.paused):
        return Words(key, comment.author, text, "reply", question)
    return Words(key, comment.author, text, "command") if command else None
