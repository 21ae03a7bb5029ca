-- Returns a page of a log as one JSON array, which a client decodes in one call.
-- KEYS: the log
-- ARGV: the position to read after, the page size
local page = {}
for n, entry in ipairs(redis.call('XRANGE', KEYS[1], ARGV[1] + 1, '+', 'COUNT', ARGV[2])) do
  page[n] = entry[2][2]
end
return '[' .. table.concat(page, ',') .. ']'
