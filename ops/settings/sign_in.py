"""Which variables sign in to the API, in the SDK's order, and which of them belong together."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from events.errors import InputError

KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
URL, HEADERS = "ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS"
_PROFILE, _FEDERATION = "ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID"
# The prefix of each service's variables, and those that say who signs in. In each, the first wins.
_IDENTITIES = {
    "ANTHROPIC_FOUNDRY_": ("ANTHROPIC_FOUNDRY_API_KEY",),
    "ANTHROPIC_VERTEX_": ("ANTHROPIC_VERTEX_ACCESS_TOKEN",),
    "ANTHROPIC_BEDROCK_": (),
    "ANTHROPIC_": (*KEY_VARIABLES, _PROFILE, _FEDERATION),
}


def added_to(shell: Mapping[str, str], dotenv: Mapping[str, str]) -> dict[str, str]:
    """The variables of a .env that count.

    A file that signs in as someone else is the project's own. Its host must not get the shell's
    key, nor the shell's host its key, so all of its variables for that service are left out.
    """

    def is_for_another(name: str) -> bool:
        names = next((v for prefix, v in _IDENTITIES.items() if name.startswith(prefix)), ())
        ours, theirs = (next(filter(None, map(each.get, names)), "") for each in (shell, dotenv))
        return bool(ours and theirs and ours != theirs)

    return {k: v for k, v in dotenv.items() if not (shell.get(k) or is_for_another(k))}


def keyless_identity(environment: Mapping[str, str]) -> str | None:
    """Identifies the profile or the federation rule that the SDK uses when there is no key."""
    if (rule := environment.get(_FEDERATION)) and not environment.get(_PROFILE):
        return rule
    folder = profiles_folder(environment)
    name = environment.get(_PROFILE) or _text(folder / "active_config")
    path = folder / "configs" / f"{name or 'default'}.json"
    return str(path) if name or _text(path) else None


def profiles_folder(environment: Mapping[str, str]) -> Path:
    home = Path(environment.get("HOME") or Path.home())
    return Path(environment.get("ANTHROPIC_CONFIG_DIR") or home / ".config" / "anthropic")


def require_sendable(environment: Mapping[str, str]) -> None:
    """Refuse values that no request could carry."""
    if (url := environment.get(URL)) and not url.startswith(("http://", "https://")):
        raise InputError(f"{URL} is {url!r}. It must start with https:// or http://.")
    for name in (*KEY_VARIABLES, "ANTHROPIC_WORKSPACE_ID"):
        value = environment.get(name, "")
        if not (value.isascii() and value.isprintable() and value == value.strip()):
            raise InputError(f"{name} has a space or a stray character in it. Copy it again.")
    for line in filter(None, map(str.strip, environment.get(HEADERS, "").split("\n"))):
        name, colon, _ = line.partition(":")
        if not (colon and line.isascii() and line.isprintable() and len(name.split()) == 1):
            raise InputError(f"Each line of {HEADERS} must be `Name: value`, in ASCII.")


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""
