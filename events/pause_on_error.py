"""Pauses a run, with the cause, when handling a command fails. An error is never a verdict."""

import logging

from redis.exceptions import OutOfMemoryError, RedisError

from events import clock
from events.commands import Command
from events.errors import NewerFormatError, ReportableError
from events.pausing import pause_if_active
from events.state.view import RunViews
from events.store.blobs import MissingBlobError
from events.store.consumer import AT_ONCE, Disposal, Handler
from events.store.log import LogReplacedError
from events.store.objects import StoreUnavailableError
from events.text import one_line

logger = logging.getLogger(__name__)

BLOB_RETRY_SECONDS = 0.5
STORE_RETRY_SECONDS = 3.0
UPGRADE_RETRY_SECONDS = 30.0
REDIS_IS_FULL = (
    "Redis has reached its maxmemory. Raise that, or run `perennial gc`, which moves the logs of "
    "finished runs out of it."
)


def is_environmental(error: Exception) -> bool:
    return isinstance(error, OSError | ReportableError | RedisError)


def pause_on_error(views: RunViews, handle: Handler, grace_seconds: float) -> Handler:
    """Wrap a handler. A blob may take `grace_seconds` to appear, as on a shared disk."""
    missing_since: dict[str, float] = {}

    async def guarded(command: Command) -> Disposal:
        context = {"run": command.run, "agent": command.subject}
        since = missing_since.pop(command.key, None)
        try:
            return await handle(command)
        except NewerFormatError as error:
            logger.error("%s", error, extra=context)
            return clock.now() + UPGRADE_RETRY_SECONDS
        except LogReplacedError:
            return AT_ONCE  # The next try gets a new view.
        except StoreUnavailableError as error:
            logger.warning("%s", error, extra=context)
            return clock.now() + STORE_RETRY_SECONDS
        except OutOfMemoryError:
            reason = REDIS_IS_FULL
        except RedisError:
            raise
        except MissingBlobError as error:
            since = since or clock.now()
            if clock.now() - since < grace_seconds:
                missing_since[command.key] = since
                return clock.now() + BLOB_RETRY_SECONDS
            reason = str(error)
        except ReportableError as error:
            reason = str(error)
        except OSError as error:
            reason = f"{error}. Free space on the disk, or fix what else this names."
        except Exception as error:
            logger.exception("A command failed", extra=context)
            reason = f"perennial met an error of its own: {error!r}. Its log has the traceback."
        view = await views.current(command.run)
        logger.warning("Pausing: %s", reason, extra=context)
        await view.change(lambda run: pause_if_active(run, one_line(reason, 800)))
        return clock.now() + grace_seconds if view.run.closing else None

    return guarded
