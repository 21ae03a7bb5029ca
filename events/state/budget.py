"""A run's limits, what it has spent, and what requests in flight have reserved."""

from dataclasses import dataclass, field
from math import inf

from events import vocabulary as v
from events.money import Tally
from events.state.agents import AgentState

# The most output that a reply without usage counts for. Its room may be all of a small budget.
LONG_REPLY = 32_000


@dataclass(slots=True)
class Budget:
    limits: v.LimitsSet = field(default_factory=v.LimitsSet)
    tally: Tally = field(default_factory=Tally)
    unbilled_usd: float = 0.0  # For replies of unknown cost: an estimate, or their reservation.
    unbilled_tokens: int = 0
    reserved_usd: float = 0.0
    reserved_tokens: int = 0

    @property
    def usd_used(self) -> float:
        return self.tally.known_usd + self.unbilled_usd

    @property
    def tokens_used(self) -> int:
        return self.tally.tokens + self.unbilled_tokens

    @property
    def usd_left(self) -> float:
        used = self.usd_used + self.reserved_usd
        return inf if self.limits.usd is None else self.limits.usd - used

    @property
    def tokens_left(self) -> float:
        used = self.tokens_used + self.reserved_tokens
        return inf if self.limits.tokens is None else self.limits.tokens - used

    def reserve(self, agent: AgentState, request: v.Requested, at: float) -> None:
        """Reserve a request's cost if it fits. Of two that race, the earlier in the log wins."""
        self.release(agent)
        if request.usd <= self.usd_left and request.tokens <= self.tokens_left:
            agent.reservation, agent.last_request_at = request, at
            self.reserved_usd += request.usd
            self.reserved_tokens += request.tokens
            if request.max_tokens:
                agent.action = "thinking"

    def release(self, agent: AgentState) -> None:
        if request := agent.reservation:
            agent.reservation = None
            self.reserved_tokens -= request.tokens
            self.reserved_usd = self.reserved_usd - request.usd if self.reserved_tokens else 0.0

    def bill(self, agent: AgentState, bill: v.Billed) -> None:
        for tally in (self.tally, agent.tally):
            tally.add(bill.usage, bill.cost, bill.partial)
        if (request := agent.reservation) and bill.cost is None:
            tokens = request.tokens - max(0, request.max_tokens - LONG_REPLY)
            usd = request.usd * tokens / max(1, request.tokens)
            self.unbilled_usd += usd if bill.budgeted_usd is None else bill.budgeted_usd
            self.unbilled_tokens += 0 if bill.usage else tokens
        self.release(agent)

    def abandon(self, agent: AgentState) -> None:
        """Release the request of a worker that died. The known cost is then a lower bound."""
        if agent.reservation:
            self.tally.lower_bound = agent.tally.lower_bound = True
            self.release(agent)
