"""A stand-in for the Messages API: real HTTP, scripted replies, and the real API's strictness.

    with StandIn(lambda request: Reply("Looking.", call("read", path="a.py"))) as api:
        client = anthropic.Anthropic(base_url=api.url, api_key=api.key)

Tests, benchmarks and `perennial demo` use it. It never imports the SDK, which takes seconds.
"""

from ops.testing.errors import HttpError
from ops.testing.request import Request
from ops.testing.script import (
    Drop,
    Reply,
    Script,
    call,
    cut_off_call,
    redacted_thinking,
    thinking,
    web_search,
)
from ops.testing.server import StandIn
