"""What a model can do: from its entry in the Models API, and else from its name."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import structs

from events.spec import Model

_CLAUDE = re.compile(r"claude-(opus|sonnet|haiku|fable|mythos)-(\d+)(?:-(\d\d?)\b)?")


def by_name(name: str) -> Model:
    """What every Claude of that family and version has. Other models get nothing that is new."""
    family, version = _family_and_version(name)
    is_adaptive = version >= (4, 6)
    return Model(
        name=name,
        max_output=128_000 if is_adaptive and family not in ("sonnet", "haiku") else 32_000,
        thinking=is_adaptive,
        thinking_summaries=is_adaptive,
        eager_input=version >= (4, 5),
        strict=version >= (4, 5),
        system_messages=version >= (4, 8) and (family, version) != ("sonnet", (5, 0)),
    )


def from_listing(name: str, listed: Mapping[str, Any]) -> Model:
    """A model as the Models API lists it. What the entry lacks is guessed from the name."""
    guess, capabilities = by_name(name), listed.get("capabilities")

    def supports(*path: str, otherwise: bool) -> bool:
        node = capabilities
        for key in (*path, "supported"):
            node = node.get(key) if isinstance(node, dict) else None
        return node if isinstance(node, bool) else otherwise

    def size(key: str) -> int | None:
        return value if isinstance(value := listed.get(key), int) and value > 0 else None

    thinking = supports("thinking", "types", "adaptive", otherwise=guess.thinking)
    return structs.replace(
        guess,
        window=size("max_input_tokens") or guess.window,
        max_output=size("max_tokens") or guess.max_output,
        thinking=thinking,
        thinking_summaries=thinking,
        eager_input=guess.eager_input or bool(capabilities),
        strict=supports("structured_outputs", otherwise=guess.strict),
        # A beta, so it is asked only of a server that describes models as Anthropic's does.
        resumption=bool(capabilities) and _family_and_version(name)[1] >= (4, 8),
        effort=supports("effort", otherwise=True),
        images=supports("image_input", otherwise=True),
        diagnostics=bool(capabilities),
        listed=bool(size("max_input_tokens")),
    )


def usual_fallback(name: str) -> str | None:
    """An earlier model of about the same price, which may not refuse what this one does."""
    family, version = _family_and_version(name)
    if family == "sonnet":
        return "claude-sonnet-5" if version > (5, 0) else None
    return "claude-opus-4-8" if family != "haiku" and version >= (5, 0) else None


def _family_and_version(name: str) -> tuple[str, tuple[int, int]]:
    found = _CLAUDE.search(name)
    return (found[1], (int(found[2]), int(found[3] or 0))) if found else ("", (0, 0))
