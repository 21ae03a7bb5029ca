"""Whether an English task orders a change to a test or a check file, in so many words.

This serves runs without a planner. A mention is no order: "Make test_app.py pass" allows nothing.
For other wordings and languages, a planner gives `may_change`, or the judge quotes the person.
"""

import posixpath
import re

from events.sentences import sentences
from judge.rules.checks import mentions
from subagent_worker.boundaries.globs import matches

_STATUSES_BY_VERB = {
    "update|change|edit|modify|adjust|adapt|rewrite|extend": ("modified", "added"),
    "add|write|create": ("added",),
    "delete|remove": ("deleted",),
}
_CLAUSE = r"(?:^|[,;:] |\b(?:and|then|also|please) )"
_OBJECTS = r"((?>(?:the|its|their|new|existing|and|in|under|tests?|\S*[./][\w/*`]*),?(?: |$))+)"
# After the objects the clause must end. In "Edit a.py, test_a.py shows why", another begins.
_AFTER = r"(?=$|[(\[]|(?:to|in|for|with|so|as|accordingly|and|then)\b)"
_HEDGE = re.compile(r"\b(?:not|never|without|unless|if)\b|n['’]t\b", re.IGNORECASE)  # noqa: RUF001
_WORK = re.compile(
    r"\b(?:fix|repair|update|change|edit|modify|(?:re)?write|create|add|implement|port|refactor"
    r"|extend|make|convert|clean|speed|remove|rename|improve|build|set)\b",
    re.IGNORECASE,
)
_MUST_PASS = re.compile(
    r"(?<!\S)\S+ (?:(?:should|must|to|still|now) )*"
    r"(?:pass(?:es)?|succeeds?|exits? (?:\w+ ){0,2}(?:0|zero)|(?:is |be )?green)\b"
)


def is_ordered(wanted: str, path: str, status: str) -> bool:
    """Whether the task orders this change, as in "..., and update tests/test_m.py to match"."""
    for sentence in (_MUST_PASS.sub("", each) for each in sentences(wanted)):
        for verbs, statuses in _STATUSES_BY_VERB.items():
            if status not in statuses or _HEDGE.search(sentence):
                continue
            order = rf"{_CLAUSE}(?:{verbs}) {_OBJECTS}{_AFTER}"
            for objects in re.findall(order, sentence.rstrip(".!"), re.IGNORECASE):
                if matches(path, [word.strip("`,") for word in objects.split() if _is_path(word)]):
                    return True
    return False


def is_subject(wanted: str, path: str) -> bool:
    """Whether a file other than a test is what the task is about, as in "Fix the Makefile"."""
    orders = (_MUST_PASS.sub("", each) for each in sentences(wanted) if _WORK.search(each))
    return any(mentions(order, posixpath.basename(path)) for order in orders)


def _is_path(word: str) -> bool:
    return "/" in word or "." in word
