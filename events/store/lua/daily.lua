-- Reserves dollars of the budget that all runs share, if they fit. `append` settles them.
-- ARGV: the budget, the time, who asks, how many dollars (0 only looks)
-- Returns the dollars that were left for this request, those that others have reserved, and when
-- the oldest spending stops counting (0 if there is none).

local left, now, who, wanted = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3], tonumber(ARGV[4])
local hour, reserved, frees_at = math.floor(now / 3600), 0, 0

for earlier = hour, hour - SPENT_HOURS + 1, -1 do
  local usd = tonumber(redis.call('GET', SPENT .. earlier) or 0)
  if usd > 0 then
    left, frees_at = left - usd, (earlier + SPENT_HOURS) * 3600
  end
end

local reservations = redis.call('HGETALL', RESERVED)
for n = 1, #reservations, 2 do
  local usd, at = unpack(cjson.decode(reservations[n + 1]))
  if now - at > 86400 then -- Its worker died, and its run was ended before another came.
    redis.call('HDEL', RESERVED, reservations[n])
  elseif reservations[n] ~= who then
    reserved = reserved + usd
  end
end

if wanted > 0 and wanted <= left - reserved then
  redis.call('HSET', RESERVED, who, cjson.encode({ wanted, now }))
end
return { string.format('%.17g', left - reserved), tostring(reserved), tostring(frees_at) }
