"""Lists the usual credential files, and sockets that act with the person's authority."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_IN_HOME = (
    ".anthropic",
    ".aws",
    ".azure",
    ".bash_history",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".claude",
    ".claude.json",
    ".codex",
    ".config/anthropic",
    ".config/chromium",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/glab-cli",
    ".config/google-chrome",
    ".config/op",
    ".config/rclone",
    ".docker",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".local/share/uv/credentials",
    ".mozilla",
    ".netrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    ".Xauthority",
    ".zsh_history",
    "Library/Keychains",
)
_IN_SYSTEM = (
    "/etc/gshadow",
    "/etc/shadow",
    "/etc/ssl/private",
    "/run/containerd",
    "/run/dbus",
    "/run/docker.sock",
    "/run/podman",
    "/run/screen",
    "/run/secrets",
    "/run/systemd/private",
    "/run/user/{uid}",
    "/tmp/.X11-unix",
    "/tmp/tmux-{uid}",
    "/var/run/docker.sock",
)
_NPM_TOKEN = re.compile(rb"_auth|_password")


@lru_cache(16)
def _usual_paths(home: Path, uid: int) -> tuple[Path, ...]:
    return *(home / name for name in _IN_HOME), *(Path(name.format(uid=uid)) for name in _IN_SYSTEM)


def credential_paths(home: Path) -> tuple[Path, ...]:
    paths = [*_usual_paths(home, os.getuid()), *sorted(home.glob(".claude*"))]
    if agent := os.environ.get("SSH_AUTH_SOCK"):
        paths.append(Path(agent).absolute())
    with suppress(OSError):  # An .npmrc without a token stays visible: npm needs its registry URL.
        if _NPM_TOKEN.search((home / ".npmrc").read_bytes()):
            paths.append(home / ".npmrc")
    return tuple(dict.fromkeys(paths))
