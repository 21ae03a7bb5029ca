"""The models that the stand-in serves, as the Models API describes them."""

from dataclasses import dataclass

from ops.testing.request import Json

MODEL_NAMES = (
    "claude-opus-5-6",
    "claude-sonnet-5-6",
    "claude-fable-5-2",
    "claude-haiku-5-5",
    "claude-sonnet-5-5",
    "claude-fable-5-1",
    "claude-opus-5-5",
    "claude-sonnet-5",
    "claude-fable-5",
    "claude-opus-5",
    "claude-opus-4-8",
    "claude-opus-4-7",
    "claude-opus-4-6",
    "claude-sonnet-4-6",
    "claude-opus-4-5",
    "claude-haiku-4-5",
    "claude-unpriced",  # Made up, so that no price list ever has it.
)
EFFORTS = ("low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class OfferedModel:
    name: str
    window: int
    output_limit: int

    @property
    def is_adaptive(self) -> bool:
        """Whether the model has adaptive thinking and effort. The oldest take a token budget."""
        return not self.name.endswith("-4-5")

    @property
    def hides_thinking(self) -> bool:
        """Whether thinking has no text, unless a summary is asked for."""
        return not self.name.endswith(("-4-5", "-4-6"))

    @property
    def can_resume(self) -> bool:
        return self.hides_thinking and not self.name.endswith("-4-7")

    @property
    def takes_system_messages(self) -> bool:
        return self.can_resume and self.name != "claude-sonnet-5"

    @property
    def thinking_types(self) -> tuple[str, ...]:
        return ("adaptive" if self.is_adaptive else "enabled", "disabled")

    def describe(self) -> Json:
        yes, no = {"supported": True}, {"supported": False}
        effort = yes if self.is_adaptive else no
        thinking_types = {
            kind: yes if kind in self.thinking_types else no
            for kind in ("adaptive", "between_tools", "disabled", "enabled")
        }
        return {
            "type": "model",
            "id": self.name,
            "display_name": self.name,
            "created_at": "1970-01-01T00:00:00Z",
            "lifecycle": "active",
            "max_input_tokens": self.window,
            "max_tokens": self.output_limit,
            "capabilities": {
                "async_tools": no,
                "batch": no,
                "citations": no,
                "code_execution": no,
                "context_management": no,
                "effort": effort | dict.fromkeys(EFFORTS, effort),
                "image_input": yes,
                "pdf_input": no,
                "server_tools": no | {"code_execution": no, "web_search": no},
                "structured_outputs": yes,
                "thinking": yes | {"types": thinking_types},
            },
        }
