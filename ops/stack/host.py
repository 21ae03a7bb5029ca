"""Tells the sandbox which paths and secrets to hide here, and where its programs are."""

from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from events.store.home import RUNTIME
from ops.settings import Config
from ops.settings.credentials import command_environment, secrets_of, store_paths
from ops.settings.loading import find_upwards, user_file
from ops.settings.sign_in import profiles_folder
from ops.stack import programs, redis_server
from subagent_worker.sandbox import Programs
from subagent_worker.workspace.host import Host

PROGRAMS = Programs(
    bubblewrap=partial(programs.find, programs.BUBBLEWRAP),
    bubblewrap_with_overlays=partial(programs.find_optional, programs.BUBBLEWRAP_WITH_OVERLAYS),
    pasta=partial(programs.find_optional, programs.PASTA),
)


def host_of(config: Config) -> Host:
    config.home.identify()
    url = redis_server.url_of(config)
    hidden = [RUNTIME, user_file(config.environment).parent, profiles_folder(config.environment)]
    if token := config.environment.get("ANTHROPIC_IDENTITY_TOKEN_FILE"):
        hidden.append(Path(token))
    if url.startswith("unix://"):
        hidden.append(Path(unquote(urlsplit(url).path)))
    if dotenv := find_upwards(config.directory, ".env"):
        hidden.append(dotenv)
    if config.home.store:  # A run from another machine knows nothing of this one's secrets.
        hidden += [
            *store_paths(config),
            *(Path(p).expanduser().absolute() for p in config.settings.hide),
        ]
    home, secrets = config.home.root.resolve(), secrets_of(config, url)
    return Host(home, tuple(hidden), secrets, PROGRAMS, command_environment(config))
