-- Puts a run in the queue, unless it has a place. Returns the runs that are ahead of it.
-- KEYS: the runs at work, the queue
-- ARGV: the run, the time at which it was started

if redis.call('SISMEMBER', KEYS[1], ARGV[1]) == 1 then
  return {}
end
redis.call('ZADD', KEYS[2], 'NX', ARGV[2], ARGV[1])
local rank = redis.call('ZRANK', KEYS[2], ARGV[1])
return rank > 0 and redis.call('ZRANGE', KEYS[2], 0, rank - 1) or {}
