-- Puts drafted logs in place at once, unless the run is in Redis already.
-- KEYS: pairs of a draft and its log, the run's own first
-- ARGV: the run, the time (its place among the runs, if it is new here), its last position
local length = redis.call('XLEN', KEYS[2])
local present = length > 0 and length == last_position(KEYS[2])
for n = 1, #KEYS, 2 do
  if present then
    redis.call('DEL', KEYS[n])
  else
    redis.call('RENAME', KEYS[n], KEYS[n + 1])
    redis.call('PERSIST', KEYS[n + 1])
  end
end
if not present then
  redis.call('HSET', PREFIX .. 'decisive', ARGV[1], ARGV[3])
  redis.call('ZADD', PREFIX .. 'runs', 'NX', ARGV[2], ARGV[1])
  redis.call('ZADD', PREFIX .. 'changed', redis.call('INCR', PREFIX .. 'changes'), ARGV[1])
end
return 1
