"""Makes text safe to print, by removing colour codes and escaping control characters."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text)


def safe(text: str) -> str:
    plain = without_colour(text).replace("\r\n", "\n")
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], plain)
