"""The scripted replies of the demo's model. Their tool calls are really executed."""

from ops.testing import Reply, Request, call
from ops.testing.request import Json

TASK = "Fix slugify, and add a reading-time estimate"
THINKING_SECONDS = 0.35

_SLUG = """\
import re
import unicodedata


def slugify(title):
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", plain.lower()))
"""
_READING = """\
import math


def reading_minutes(text, words_per_minute=200):
    return math.ceil(len(text.split()) / words_per_minute)
"""
_DOCUMENTED = "- `reading_minutes(text)` estimates the time to read, rounded up."
_CRITERIA = [
    {"text": "The test suite passes", "check": "python3 -m unittest"},
    {"text": "The README describes reading_minutes"},
]
_EVIDENCE = 'I read `README.md`: "estimates the time to read, rounded up".'

_TURNS: dict[str, list[list[Json]]] = {
    "clarifier": [
        [call("glance", command="ls; cat README.md")],
        [
            call(
                "submit_brief",
                goal="slugify drops accents and punctuation; reading_minutes estimates a text.",
                acceptance=["The tests pass.", "The README describes the new function."],
                boundaries=["The tests stay as they are."],
                protect=["test_textkit.py"],
                assumptions=["People read 200 words a minute."],
            )
        ],
    ],
    "planner": [[call("read", path="test_textkit.py")], [call("submit_goal", criteria=_CRITERIA)]],
    "lead": [
        [
            call("dispatch", title="Fix slugify", brief="slug: drop accents and punctuation."),
            call(
                "dispatch", title="Add reading time", brief="reading: add it, with a README line."
            ),
        ],
        [call("report", summary="slugify is fixed; reading_minutes is added and documented.")],
    ],
    "slug": [
        [call("bash", command="python3 -m unittest test_textkit.Slugs")],
        [call("write", path="slug.py", content=_SLUG)],
        [call("bash", command="python3 -m unittest test_textkit.Slugs")],
        [call("report", summary="slugify keeps letters and digits. Its test failed, then passed.")],
    ],
    "reading": [
        [call("write", path="reading.py", content=_READING)],
        [call("edit", path="README.md", old="URL slug.", new=f"URL slug.\n{_DOCUMENTED}")],
        [call("bash", command="python3 -m unittest test_textkit.Reading")],
        [call("report", summary="Added reading_minutes and its README line. Its test passes.")],
    ],
    "judge": [
        [call("read", path="README.md")],
        [call("verdict", criteria=[{"id": "c2", "result": "pass", "evidence": _EVIDENCE}])],
    ],
}


def reply(request: Request) -> Reply:
    part = request.opening.partition(":")[0] if request.role == "subagent" else request.role
    turns = _TURNS[part]
    return Reply(*turns[min(request.turn, len(turns) - 1)], delay=THINKING_SECONDS)
