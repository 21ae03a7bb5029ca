"""Tidies and checks the arguments with which a model hands in a brief, a goal or a proposal."""

from collections.abc import Iterator
from contextlib import contextmanager

from events.errors import InputError
from subagent_worker.refusal import Refused


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    """Turn an `InputError`, which is meant for a person, into a refusal for the model."""
    try:
        yield
    except InputError as error:
        raise Refused(str(error)) from None


def given(text: str | None) -> str | None:
    return (text or "").strip() or None


def items(texts: list[str]) -> tuple[str, ...]:
    return tuple(filter(None, map(given, texts)))
