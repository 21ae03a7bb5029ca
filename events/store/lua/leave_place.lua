-- Takes a run out of the queue or from its place, and has every queued run looked at.
-- KEYS: the runs at work, the queue
-- ARGV: the run, 1 if it has ended (some may wait for that, even if it had no place)

if redis.call('SREM', KEYS[1], ARGV[1]) + redis.call('ZREM', KEYS[2], ARGV[1]) + ARGV[2] > 0 then
  for _, run in ipairs(redis.call('ZRANGE', KEYS[2], 0, -1)) do
    enqueue('coordinator|' .. run .. '|', 0)
  end
end
return 1
