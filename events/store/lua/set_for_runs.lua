-- Sets a field of a hash for each of some runs, unless that run has been purged.
-- KEYS: the hash
-- ARGV: pairs of a run and its value
for n = 1, #ARGV, 2 do
  if redis.call('ZSCORE', PREFIX .. 'runs', ARGV[n]) then
    redis.call('HSET', KEYS[1], ARGV[n], ARGV[n + 1])
  end
end
