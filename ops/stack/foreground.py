"""The stack, or only its Redis, as the person runs it: `perennial up` and `perennial redis`."""

import os
import signal
from contextlib import suppress

from events.errors import InputError
from ops.settings import Config
from ops.stack import reserve
from ops.stack.locks import ProcessLock, ProcessLocks, data_folder
from ops.stack.private_redis import PrivateRedis
from ops.stack.supervisor import SERVICES, Supervisor, say, ticks

_ALREADY_UP = "A stack is up in this home already. `perennial down` stops it."


def run_stack(config: Config) -> None:
    locks = ProcessLocks(config.home)
    if locks.foreground.holder():
        raise InputError(_ALREADY_UP)
    locks.make_folder()
    _take(locks.up)

    def renew_lock() -> bool:
        """Cleaners of /tmp spare a file that is recent. If it goes anyway, it is made again."""
        with suppress(OSError):
            if not locks.up.path.exists():
                locks.make_folder()
                locks.up.take()
            os.utime(locks.up.path)
        return False

    store = [] if config.settings.redis_url else ["redis"]
    intake = ["intake"] if config.settings.intake else []
    Supervisor([*store, *SERVICES, *intake, "serve"], config.inherited).run(renew_lock)


def run_redis(config: Config) -> None:
    """Run the home's private Redis until a signal comes. It replaces any embedded stack."""
    if config.settings.redis_url:
        idle("PERENNIAL_REDIS_URL is set, so no Redis is started here.")
        return
    reserve.make_room(data_folder(config.home))
    locks = ProcessLocks(config.home)
    with locks.startup_lock(entering=False):
        _take(locks.foreground)
    locks.services.stop_holder()
    locks.store.stop_holder()
    with PrivateRedis.started(config, say) as server:
        for _ in ticks():
            server.keep_up()


def idle(why: str) -> None:
    say(why)
    signal.pause()  # honcho would stop all the others if this one exited.


def _take(lock: ProcessLock) -> None:
    if lock.take() is None:
        raise InputError(_ALREADY_UP)
