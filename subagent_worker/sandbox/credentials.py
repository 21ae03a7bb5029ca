"""Where credentials usually are, and the sockets that lend the person's authority."""

import os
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
_TOKEN_KEYS = (b"_auth", b"_password")


def credential_paths(home: Path) -> tuple[Path, ...]:
    paths = [home / name for name in _IN_HOME]
    paths += sorted(home.glob(".claude*"))
    paths += [Path(name.format(uid=os.getuid())) for name in _IN_SYSTEM]
    if agent := os.environ.get("SSH_AUTH_SOCK"):
        paths.append(Path(agent).absolute())
    if _holds_token(home / ".npmrc"):  # Without one it only names the registry, which npm needs.
        paths.append(home / ".npmrc")
    return tuple(dict.fromkeys(paths))


def _holds_token(npmrc: Path) -> bool:
    try:
        settings = npmrc.read_bytes()
    except OSError:
        return False
    return any(key in settings for key in _TOKEN_KEYS)
