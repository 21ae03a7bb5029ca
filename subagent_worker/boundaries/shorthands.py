"""Reads the English sentences that forbid changes to whole files, and say nothing else.

"Do not change tests/" is a rule. "Do not change the API of app.py" is left to the judge's review,
as is every other language, unless a model has turned it into `protect` or `only`.
"""

import re
from collections.abc import Collection, Iterator

from events.documents import Brief
from events.sentences import sentences
from subagent_worker.boundaries.rule import Rule

_CHANGE = r"(?:touch|modif|chang|edit|alter|rewrit|writ)\w*(?: (?:to|in|into))?"
# The file statuses that each verb forbids.
_FORBIDDEN_BY_VERB = {
    _CHANGE: ("added", "modified", "deleted"),
    r"(?:add|creat)\w*": ("added",),
    r"(?:delet|remov|mov|renam)\w*": ("deleted",),
}
_VERBS = (
    rf"(?:make )?(?:any )?(?P<verbs>(?:(?:{'|'.join(_FORBIDDEN_BY_VERB)})(?:,? or |,? and |, )?)+)"
)
_NOT = r"(?:do not|don['’]t|never(?! \w+s\b)|must not|should not|may not|no|without|avoid)"  # noqa: RUF001
# The sentence begins with the order, or joins it to another: "Fix it, and ...".
_START = (
    r"(?:.*(?:[;:,]| [-—]|\band|\bbut|\bby) )?(?:please |also |you (?:may |should |must |can )??)?"
)
_FORBIDS = [
    rf"(?:{_START}|.* (?=without )){_NOT} {_VERBS} (?P<paths>.+)",
    rf"{_START}(?:leave|keep) (?P<paths>.+?) "
    r"(?:alone|untouched|unchanged|as (?:it )?is|as they are)",
    rf"{_START}(?:stay|keep) (?:out of|away from) (?P<paths>.+)",
    rf"(?:nothing|no files?) (?P<paths>.+?) (?:may|must|should) (?:be )?{_CHANGE}",
    r"(?P<paths>.+?) (?:(?:is|are) (?:off[- ]limits|read-only)|(?:must|should) (?:not change"
    r"|not be (?:modified|changed|edited|touched)|(?:stay|remain) (?:unchanged|untouched)))",
]
_CONFINES = [
    rf"{_START}(?:only {_CHANGE}|{_CHANGE} only) (?P<paths>.+)",
    r"(?:keep |all )?changes (?:\w+ ){0,2}(?:within|(?:limited|confined) to) (?P<paths>.+)",
]
# A goal may just describe the program ("It only writes *.csv"), so only an imperative counts.
_EDIT = r"(?:touch|modify|chang|edit|alter)(?:e|ing)?"
_IMPERATIVE = re.compile(
    rf"(?:^|[,:(]\s*|\b(?:and|but|by|also|please|you(?: \w+)?) )(?:only {_EDIT}|{_EDIT} only)\b",
    re.IGNORECASE,
)
_FILLER = frozenset(
    "the a any anything file files in under inside within folder folders directory directories "  # noqa: SIM905
    "dir and or nor of for to new existing at all else other than from , please".split()
)
_EXCEPT = frozenset(("outside", "except", "but", "besides", "apart", "other"))
# Neither a reason nor a reference, such as [ABC-1] or (#12), alters what is forbidden.
_ASIDE = re.compile(r",? (?:because|since) .*| [\[(]#?[\w-]*\d[\w-]*[\])]$")
_CONDITION = re.compile(
    r"\b(?:if|unless|when|where|while|until|ideally|preferably)\b", re.IGNORECASE
)
# A line that starts with an order is a new sentence, even in lower case.
_NEW_ORDER = re.compile(r"\n(?=(?:do not|don't|never|only) )")
_LONGEST_SENTENCE = 1000


def rules_in(brief: Brief, folders: Collection[str]) -> list[Rule]:
    """`folders` are the names at the project's top, which count as paths even without a slash."""
    rules = [rule for text in brief.boundaries for rule in _rules(text, folders)]
    return [*rules, *_rules(brief.goal, folders, orders_only=True)]


def _rules(text: str, known: Collection[str], *, orders_only: bool = False) -> Iterator[Rule]:
    for whole in sentences(_NEW_ORDER.sub("\n\n", text)):
        if len(whole) > _LONGEST_SENTENCE:
            continue
        sentence = _ASIDE.sub("", whole.strip("*").rstrip(".!;")).rstrip(".!;")
        if _CONDITION.search(sentence):
            continue
        describes = orders_only and not _IMPERATIVE.search(sentence)
        for pattern in _FORBIDS if describes else _FORBIDS + _CONFINES:
            found = re.fullmatch(pattern, sentence, re.IGNORECASE)
            if not (found and (named := _paths(found["paths"], known))):
                continue
            if pattern in _CONFINES and named[1]:
                continue  # "Only change src/ except ..." says more.
            inside, outside = named if pattern in _FORBIDS else ((), named[0])
            verbs = found.groupdict().get("verbs", "change")
            statuses = {
                status
                for verb, ruled_out in _FORBIDDEN_BY_VERB.items()
                if re.search(rf"\b{verb}", verbs, re.IGNORECASE)
                for status in ruled_out
            }
            if "existing" in found["paths"].lower():
                statuses.discard("added")
            yield Rule(sentence, inside, outside, frozenset(statuses))
            break


def _paths(phrase: str, known: Collection[str]) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """The paths that a phrase includes and excludes; None unless it names just whole files."""
    inside: list[str] = []
    outside: list[str] = []
    target = inside
    for word in re.findall(r"`[^`]+`|,|[^\s,]+", phrase):
        bare = word.strip("`\"'“”")
        if word.lower() in _EXCEPT:
            target = outside
        elif bare in known or re.fullmatch(r"[^'’]*(/[^'’]*|\*[^'’]*|\.[A-Za-z]\w*)", bare):  # noqa: RUF001
            target.append(bare)
        elif word.lower() not in _FILLER:
            return None
    in_project = not any(path.startswith(("/", "~")) for path in outside)
    return (tuple(inside), tuple(outside)) if (inside or outside) and in_project else None
