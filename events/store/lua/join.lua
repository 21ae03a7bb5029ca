-- Registers a consumer, and makes sure that its streams have their group.
-- KEYS: the streams that it reads
-- ARGV: the consumer, its description
-- Returns the server's id.
for _, stream in ipairs(KEYS) do
  redis.pcall('XGROUP', 'CREATE', stream, GROUP, '0', 'MKSTREAM') -- It fails if it exists.
end
redis.call('HSET', PREFIX .. 'members', ARGV[1], ARGV[2])
return server_id()
