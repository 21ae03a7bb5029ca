-- Drops a log that is now on disk. Its last entry stays, to mark the gap before it.
-- KEYS: the run's log, then its agents' logs
-- ARGV: the last position on disk
-- Returns 0, changing nothing, if the log has grown since.
if last_position(KEYS[1]) ~= tonumber(ARGV[1]) then
  return 0
end
redis.call('XTRIM', KEYS[1], 'MAXLEN', 1)
for n = 2, #KEYS do
  redis.call('DEL', KEYS[n])
end
return 1
