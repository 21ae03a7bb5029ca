"""How large a conversation may grow, and when a fresh one is cheaper."""

from collections.abc import Mapping

from msgspec import Struct, json

from events.errors import InputError
from events.spec import Lifetime, Model, Role
from subagent_worker.model.caching import write_rate

BYTES_PER_TOKEN = 3  # Real text has about four. Guessing high is the safe side of every limit.
NOTE_TOKENS = 2_000
REREAD_TOKENS = 20_000  # What a new generation typically reads again.
RESULT_CHARACTERS = 24_000
MESSAGE_BYTES = 24_000
WORKING_TOKENS = 1_500  # The least room in which an agent can take a step or two.
# A request has at most 100 images, and on Bedrock at most 20 MB. A handoff comes well before that.
MOST_IMAGES, MOST_REQUEST_BYTES = 100, 18_000_000
HANDOFF_IMAGES, HANDOFF_REQUEST_BYTES = 80, 12_000_000


class ContextBudget(Struct, frozen=True):
    limit: int  # Only a request for a handoff note can be larger.
    window: int
    max_output: int

    @classmethod
    def of(cls, role: Role, model: Model) -> "ContextBudget":
        most = model.window - min(model.max_output, model.window // 4)
        return cls(min(role.ceiling or most, most), model.window, model.max_output)

    @property
    def handoff_at(self) -> int:
        """The size at which to ask for a handoff note, which leaves room for one more step."""
        return self.limit - min(self.limit // 5, 40_000)

    @property
    def message_bytes(self) -> int:
        """The most that one message adds, which fits between `handoff_at` and the limit."""
        return min(MESSAGE_BYTES, self.limit * BYTES_PER_TOKEN // 8)

    @property
    def note_characters(self) -> int:
        """How much of a handoff note the next generation gets."""
        return self.limit // 4

    def reply_tokens(self, tokens: int) -> int:
        """All that the model can write, except what keeps room for a handoff note after it."""
        return max(1, min(self.max_output, (self.window - tokens) * 3 // 4))

    def has_room_for_note(self, tokens: int) -> bool:
        return self.window - tokens >= min(2 * NOTE_TOKENS, self.window // 8)

    def has_room_for_mail(self, tokens: int, unanswered_bytes: int) -> bool:
        """Mail takes half of the room at most, which leaves the rest for acting on it."""
        return unanswered_bytes // BYTES_PER_TOKEN < self.handoff_at - tokens

    def result_characters(self, tokens: int, calls_left: int) -> int:
        """The most that one tool result may add, so that a turn cannot jump the limit."""
        share = (self.limit - tokens - 200) * BYTES_PER_TOKEN // max(1, calls_left)
        return max(700, min(RESULT_CHARACTERS, self.limit // 2, share))


def check_room(
    roles: Mapping[str, Role], models: Mapping[str, Model], tools: Mapping[str, object], task: str
) -> None:
    """Refuse a run in which some role could not even start. `tools` are their definitions."""
    for name, role in roles.items():
        definitions = json.encode([tools[tool] for tool in role.tools if tool in tools])
        size = len(f"{role.prompt}{task}".encode()) + len(definitions)
        needed, model = size // BYTES_PER_TOKEN + WORKING_TOKENS, models[role.model]
        room = ContextBudget.of(role, model)
        if needed > room.handoff_at:
            by_role, by_model = f"[roles.{name}] ceiling", f'[models."{model.name}"] window'
            raise InputError(
                f"The {name} needs about {needed:,} tokens for its prompt and the task, and has "
                f"room for {room.handoff_at:,}. Shorten the task or brief, or raise "
                f"{by_role if room.limit == role.ceiling else by_model}."
            )


def cheaper_to_hand_off(model: Model, lifetime: Lifetime, first: int, now: int, turns: int) -> bool:
    """Whether the next step costs more than the average one, the handoff included.

    Each step re-reads the context, so the cost of the tokens above `floor` (the size after a
    restart) grows quadratically. The average is least when that cost equals a handoff's.
    """
    floor = first + REREAD_TOKENS
    if model.price is None or now <= floor or turns < 4:
        return False
    price = model.price.at(now)
    cached = model.cache != "off"
    read = price.cache_read if cached else price.input
    write = write_rate(price, lifetime) if cached else price.input
    growth = (now - first) / turns
    rereading = read * (now - floor) ** 2 / (2 * growth)
    handoff = read * now + price.output * NOTE_TOKENS + write * (floor + NOTE_TOKENS)
    return rereading >= handoff
