-- Shows that a consumer is alive, renews its claims, and queues the timers that are due.
-- KEYS: the streams that it reads
-- ARGV: the consumer, the time, its lease in seconds, then pairs of a stream and an id it holds
-- Returns the held pairs that it has lost, whether any claim has expired, and the next timer.
local consumer, now, lease = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
redis.call('ZADD', PREFIX .. 'present', now + lease, consumer)

local lost = {}
for n = 4, #ARGV, 2 do
  if holds(consumer, ARGV[n], ARGV[n + 1]) then
    redis.call('XCLAIM', ARGV[n], GROUP, consumer, 0, ARGV[n + 1], 'JUSTID')
  else
    lost[#lost + 1] = { ARGV[n], ARGV[n + 1] }
  end
end

for _, key in ipairs(redis.call('ZRANGEBYSCORE', TIMERS, '-inf', now, 'LIMIT', 0, 1000)) do
  enqueue(key, 0)
end

local expired = 0
for _, stream in ipairs(KEYS) do
  local idle = math.floor(lease * 1000)
  expired = expired + #redis.call('XPENDING', stream, GROUP, 'IDLE', idle, '-', '+', 1)
end
return { lost, expired, redis.call('ZRANGE', TIMERS, 0, 0, 'WITHSCORES')[2] or '' }
