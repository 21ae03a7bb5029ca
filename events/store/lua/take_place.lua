-- Moves a run from the queue to those at work, if there is room. Returns whether it has a place.
-- KEYS: the runs at work, the queue
-- ARGV: the run, how many may be at work with it ('' for any number)

local run, room = ARGV[1], tonumber(ARGV[2])
if room and redis.call('SCARD', KEYS[1]) >= room then
  return redis.call('SISMEMBER', KEYS[1], run)
end
redis.call('SADD', KEYS[1], run)
redis.call('ZREM', KEYS[2], run)
return 1
