-- Tells where logs end, without reading them.
-- ARGV: runs
-- Returns a JSON array with [last position, hash of the last entry, entries in Redis] for each.
local ends = {}
for n, run in ipairs(ARGV) do
  local log = PREFIX .. 'log:' .. run
  local last = redis.call('XREVRANGE', log, '+', '-', 'COUNT', 1)[1]
  ends[n] = string.format(
    '[%s,"%s",%d]',
    last and string.match(last[1], '^%d+') or 0,
    last and redis.sha1hex(last[2][2]) or '',
    redis.call('XLEN', log)
  )
end
return '[' .. table.concat(ends, ',') .. ']'
