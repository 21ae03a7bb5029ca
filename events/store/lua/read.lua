-- Returns a page of a log.
-- KEYS: the log
-- ARGV: the position to read after, the page size
return page(KEYS[1], ARGV[1], tonumber(ARGV[2]))
