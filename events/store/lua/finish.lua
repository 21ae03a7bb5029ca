-- Removes a command that its consumer still holds, and queues it again if that is due.
-- ARGV: the consumer, the entry's id, the command's key, when to come back ('' for never, 0 for now)
local consumer, id, key, back = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local stream = stream_of(key)
if not holds(consumer, stream, id) then
  return 0
end
redis.call('XACK', stream, GROUP, id)
redis.call('XDEL', stream, id)
redis.call('HDEL', QUEUED, key)
if redis.call('SREM', AGAIN, key) == 1 then
  enqueue(key, 0)
elseif back then
  enqueue(key, back)
end
return 1
