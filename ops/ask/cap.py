"""What one question may cost. As in a run, a request is sent only if it fits at its dearest."""

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from events.money import TokenUsage
from events.spec import Model

MOST_TURNS = 8
MOST_TOKENS = 150_000  # In place of dollars, for a model whose price is unknown.
REPLY_TOKENS, SMALLEST_REPLY = 4_000, 500
RESULT_TOKENS = 6_000  # The most that the tools add in one turn.


class Allowance(NamedTuple):
    reply_tokens: int
    is_last: bool  # No further request would fit, so the model must answer in this one.


@dataclass(frozen=True)
class Cap:
    """Amounts are in dollars, or in tokens if the model has no price."""

    model: Model
    usd: float

    def __str__(self) -> str:
        amount = f"${self.usd:g}" if self.model.price else f"{MOST_TOKENS:,} tokens"
        return f"{amount} or {MOST_TURNS} turns"

    def amount(self, usage: TokenUsage) -> float:
        price = self.model.price
        return price.of(usage).total if price else usage.context + usage.output

    def allowance(self, spent: float, turns: int, context: int) -> Allowance | None:
        """For the next request, of `context` tokens. None if it does not fit."""
        left = (self.usd if self.model.price else MOST_TOKENS) - spent
        reply = self._reply_within(left, context)
        if turns >= MOST_TURNS or not reply:
            return None
        grown = context + reply + RESULT_TOKENS
        has_next = self._reply_within(left - self._dearest(context, reply), grown)
        return Allowance(reply, is_last=turns + 1 == MOST_TURNS or not has_next)

    def _reply_within(self, left: float, context: int) -> int:
        """How long a reply can be paid for and fits the window; 0 if too short to be of use."""
        prompt = self._dearest(context, 0)
        rate = self._dearest(context, 1) - prompt
        paid_for = (left - prompt) / rate if rate else inf if left >= prompt else 0
        fits = min(paid_for, self.model.window - context)
        return int(min(fits, REPLY_TOKENS, self.model.max_output)) if fits >= SMALLEST_REPLY else 0

    def _dearest(self, context: int, reply: int) -> float:
        misses = (TokenUsage(context, reply), TokenUsage(output=reply, cache_write=context))
        return max(map(self.amount, misses))
