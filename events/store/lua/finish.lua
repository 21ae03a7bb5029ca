-- Removes a command that its consumer still holds, and queues it again if that is due.
-- ARGV: the consumer, the entry's id, the command's key, when to come back ('' for never, 0 for now),
--       and the id of the server on which its handling began, if it was handled
-- Returns this server's id.
local consumer, id, key, back = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local stream = stream_of(key)
local server = server_id()
-- What the handler read or wrote may have been undone since, so the command is handled again.
if ARGV[5] and ARGV[5] ~= server then
  back = 0
end
if not holds(consumer, stream, id) then
  return server
end
redis.call('XACK', stream, GROUP, id)
redis.call('XDEL', stream, id)
redis.call('HDEL', QUEUED, key)
if redis.call('SREM', AGAIN, key) == 1 then
  enqueue(key, 0)
elseif back then
  enqueue(key, back)
end
return server
