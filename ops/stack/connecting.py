"""Opens the log as this process's settings describe it."""

from redis.asyncio import Redis

from events.store.connection import connect_sync
from events.store.log import Log
from events.store.spool import Spool
from ops.settings import Config
from ops.stack import redis_server

SPOOL_RETRIES = 8  # About two seconds, since an event loop may be waiting.


def log_of(config: Config, redis: Redis) -> Log:
    spool = None
    if config.home.store:
        spool = Spool(redis, connect_sync(redis_server.url_of(config), retries=SPOOL_RETRIES))
    return Log(redis, config.home, config.settings.redis_replicas, spool)
