-- Gives a held command to another consumer. If that one is dead, the claim expires like any other.
-- ARGV: the consumer, the entry's id, the command's key, the other consumer
local consumer, id, key, other = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local stream, inbox = stream_of(key), PREFIX .. 'forwarded:' .. other
if not holds(consumer, stream, id) then
  return 0
end
redis.call('XCLAIM', stream, GROUP, other, 0, id, 'JUSTID')
redis.call('RPUSH', inbox, id .. ' ' .. key)
redis.call('EXPIRE', inbox, 60)
return 1
