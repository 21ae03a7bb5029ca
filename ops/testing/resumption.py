"""Lets a turn that was cut off at `max_tokens` go on in a later request."""

from dataclasses import dataclass

from ops.testing.errors import HttpError, require
from ops.testing.models import OfferedModel
from ops.testing.output import Remainder, new_id
from ops.testing.prompt import Prompt
from ops.testing.request import Json, Request

BETA = "resumption-2026-10-08"


@dataclass(frozen=True)
class _PausedTurn:
    rest: Remainder
    history: bytes  # The digest of the prompt before the turn.
    blocks: int  # How many blocks the prompt must have, with the turn's complete ones.


class PausedTurns:
    def __init__(self) -> None:
        self._by_token: dict[str, _PausedTurn] = {}

    def expire(self) -> None:
        self._by_token.clear()

    def pause(self, rest: Remainder, prompt: Prompt, complete_blocks: int) -> Json:
        token, blocks = new_id("resume"), len(prompt.prefixes) + complete_blocks
        self._by_token[token] = _PausedTurn(rest, prompt.before_turn, blocks)
        return {"type": "max_tokens", "resumption": {"type": "available", "token": token}}

    def resumed(self, request: Request, prompt: Prompt) -> Remainder | None:
        """What is left of the turn that this request continues, if it has a token."""
        token = (request.body.get("resumption") or {}).get("token")
        if token is None:
            return None
        if token not in self._by_token:
            raise HttpError(400, "The token cannot be used.", code="resumption_token_unusable")
        paused = self._by_token[token]
        if (paused.history, paused.blocks) != (prompt.before_turn, len(prompt.prefixes)):
            raise HttpError(400, "`messages` differs.", code="resumption_request_changed")
        return paused.rest


def is_enabled(request: Request, model: OfferedModel) -> bool:
    if request.body.get("resumption") is None:
        return False
    betas = [each.strip() for each in request.headers.get("anthropic-beta", "").split(",")]
    require(BETA in betas, "resumption: Extra inputs are not permitted")
    require(model.can_resume, "`resumption` is not supported on this model.")
    return bool(request.body["resumption"]["type"] == "enabled")
