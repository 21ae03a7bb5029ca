-- Shows that a consumer is alive, renews its claims, and queues the timers that are due.
-- KEYS: the streams that it reads
-- ARGV: the consumer; its lease in seconds; its free slots; how far it has found the wall clock
--       here to be ahead of the steady one, or ''; then pairs of a stream and an id that it holds
-- Returns the steady time, the held pairs that it has lost, whether any claim has expired, and the
-- next timer. After a gap in the heartbeats it returns just the wall time, to have that measured.
local consumer, lease, free, measured = ARGV[1], tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
local GAP = 5 -- Seconds. Consumers beat at least once a second.

local wall, clock = wall_time(), redis.call('HMGET', CLOCK, 'seen', 'jumped')
local jumped = tonumber(clock[2] or 0)
-- Only a process's monotonic clock can tell a jump from a time in which none was up.
if math.abs(wall - (clock[1] or wall)) > GAP then
  if not measured then
    return { tostring(wall) }
  end
  jumped = math.abs(measured - jumped) > GAP and measured or jumped
end
redis.call('HSET', CLOCK, 'seen', wall, 'jumped', jumped)
local now = wall - jumped
redis.call('ZADD', PREFIX .. 'present', now + lease, consumer)
redis.call('HSET', PREFIX .. 'free', consumer, free)

-- Redis takes a claim's age from its wall clock, so after a jump every lease starts again.
for _, stream in ipairs(KEYS) do
  if tonumber(redis.call('HGET', CLOCK, stream) or 0) ~= jumped then
    redis.call('HSET', CLOCK, stream, jumped)
    for _, claim in ipairs(redis.call('XPENDING', stream, GROUP, '-', '+', 1e6)) do
      redis.call('XCLAIM', stream, GROUP, claim[2], 0, claim[1], 'JUSTID')
    end
  end
end

local lost = {}
for n = 5, #ARGV, 2 do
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
return { tostring(now), lost, expired, redis.call('ZRANGE', TIMERS, 0, 0, 'WITHSCORES')[2] or '' }
