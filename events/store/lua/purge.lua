-- Removes a run's logs, and its place in every index.
-- KEYS: the keys that belong to the run alone
-- ARGV: the run
for _, key in ipairs(KEYS) do
  redis.call('DEL', key)
end
redis.call('HDEL', PREFIX .. 'decisive', ARGV[1])
redis.call('SREM', PREFIX .. 'working', ARGV[1])
redis.call('ZREM', PREFIX .. 'waiting', ARGV[1])
redis.call('ZREM', PREFIX .. 'runs', ARGV[1])
redis.call('ZREM', PREFIX .. 'changed', ARGV[1])
return 1
