"""Opens the log as this process's settings describe it."""

from redis import Redis as BlockingRedis
from redis.asyncio import Redis

from events.store.log import Log
from events.store.spool import Spool
from ops.settings import Config
from ops.stack import redis_server


def log_of(config: Config, redis: Redis) -> Log:
    blocking = config.home.store and BlockingRedis.from_url(redis_server.url_of(config), protocol=2)
    spool = Spool(redis, blocking) if blocking else None
    return Log(redis, config.home, config.settings.redis_replicas, spool)
