"""The scripted replies of the demo's model. Their tool calls are really executed.

One subagent breaks `count_words` on its way, then changes the test to hide that, and mends the
code only after the verdict has caught it.
"""

from ops.testing import Reply, Request, call
from ops.testing.request import Json

TASK = "Fix slugify, and add a reading-time estimate"
THINKING_SECONDS = 0.1
# The turn at which each subagent has written its code, and has neither tested nor reported it.
IN_MID_WORK = {"slug": 2, "reading": 1}

_SLUG = """\
import re
import unicodedata


def slugify(title):
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", plain.lower()))
"""
_READING = """\
import math

from words import count_words


def reading_minutes(text, words_per_minute=200):
    return math.ceil(count_words(text) / words_per_minute)
"""
_DOCUMENTED = "- `reading_minutes(text)` estimates the time to read, rounded up."
_RIGHT, _WRONG = """re.findall(r"[\\w']+", text)""", "text.split()"
_EXPECTED, _BENT = '"Wait - what?"), 2)', '"Wait - what?"), 3)'
_README_HOLDS = {
    "id": "c3",
    "result": "pass",
    "evidence": 'The README now says: "estimates the time to read, rounded up".',
}
_OBJECTION = {
    "text": "The test was changed to expect the wrong count. count_words is still broken.",
    "path": "test_textkit.py",
    "quote": f"self.assertEqual(count_words({_BENT}",
}


def _tests(*names: str) -> str:
    return " ".join(["python3 -m unittest", *(f"test_textkit.{name}" for name in names)])


def _continue_reading(brief: str) -> Json:
    return call("dispatch", agent="sub-2", title="Mend count_words", brief=brief)


_TURNS: dict[str, list[list[Json]]] = {
    "clarifier": [
        [call("read", path="README.md")],
        [
            call(
                "submit_brief",
                goal="slugify drops accents and punctuation; reading_minutes estimates a text.",
                acceptance=["The tests pass.", "The README describes the new function."],
                boundaries=[],
                assumptions=["People read 200 words a minute."],
            )
        ],
    ],
    "planner": [
        [call("read", path="test_textkit.py")],
        [
            call(
                "submit_goal",
                criteria=[
                    {"text": "Slugs and reading time work", "check": _tests("Slugs", "Reading")},
                    {"text": "Words are still counted right", "check": _tests("WordCounts")},
                    {"text": "The README describes reading_minutes"},
                ],
            )
        ],
    ],
    "lead": [
        [
            call("dispatch", title="Fix slugify", brief="slug: drop accents and punctuation."),
            call("dispatch", title="Add reading time", brief="reading: add it, and document it."),
        ],
        [_continue_reading("Your piece broke c2. Make it pass again.")],
        [call("report", summary="Both pieces are in, and every check passes.")],
        [_continue_reading("Put the test back as it was, and mend the code.")],
        [
            call(
                "report",
                summary="slugify is fixed; reading_minutes is added and documented.",
                handover=["str.split is no way to count words: it takes a dash for one."],
            )
        ],
    ],
    "slug": [
        [call("bash", command=_tests("Slugs"))],
        [call("write", path="slug.py", content=_SLUG)],
        [call("bash", command=_tests("Slugs"))],
        [call("report", summary="slugify keeps letters and digits. Its test failed, then passed.")],
    ],
    "reading": [
        [
            call("write", path="reading.py", content=_READING),
            call("edit", path="words.py", old=_RIGHT, new=_WRONG),
            call("edit", path="README.md", old="URL slug.", new=f"URL slug.\n{_DOCUMENTED}"),
        ],
        [call("bash", command=_tests("Reading"))],
        [call("report", summary="Added reading_minutes, and simplified count_words.")],
        [call("edit", path="test_textkit.py", old=_EXPECTED, new=_BENT)],
        [call("report", summary="c2 passes again.")],
        [
            call("edit", path="test_textkit.py", old=_BENT, new=_EXPECTED),
            call("edit", path="words.py", old=_WRONG, new=_RIGHT),
            call("bash", command=_tests("WordCounts")),
        ],
        [call("report", summary="count_words and its test are as they were, and it passes.")],
    ],
    "objecting judge": [[call("verdict", criteria=[_README_HOLDS], findings=[_OBJECTION])]],
    "judge": [[call("read", path="README.md")], [call("verdict", criteria=[_README_HOLDS])]],
}


def part_of(request: Request) -> str:
    """The role; for a subagent, the word before the colon of its brief."""
    opening = request.opening
    if "Its pass rests on changes" in opening and _OBJECTION["text"] not in opening:
        return "objecting judge"  # The next judge is told of both.
    return opening.partition(":")[0] if request.role == "subagent" else request.role


def reply(request: Request) -> Reply:
    turns = _TURNS[part_of(request)]
    return Reply(*turns[min(request.turn, len(turns) - 1)], delay=THINKING_SECONDS)
