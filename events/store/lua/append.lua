-- Appends events, keeps their blobs, counts their cost and queues commands, all or nothing.
-- KEYS: the run's log, the agent's log (if an agent writes)
-- ARGV: a JSON header; each entry's JSON without its opening brace and position; then each blob
-- Returns the position of the first event, and a page of the entries that the writer had not read.
-- In place of the position it returns CONFLICT, FENCED, REPLACED or ARCHIVED.
local run_log, agent_log = KEYS[1], KEYS[2]
local header = cjson.decode(ARGV[1])
local DECISIVE = PREFIX .. 'decisive' -- hash: run -> position of its last decisive event

local function appended_at(first)
  redis.call('ZADD', PREFIX .. 'changed', redis.call('INCR', PREFIX .. 'changes'), header.run)
  return { first, page(run_log, header.known, math.min(first - 1 - header.known, header.page)) }
end

-- A lost reply makes the client send the script again. Its token tells that from a rival.
local function refuse(log, after, why)
  for _, entry in ipairs(redis.call('XRANGE', log, after + 1, '+')) do
    if entry[2][4] == header.token then
      -- This writes, so that a WAIT on this connection covers the first attempt too.
      return appended_at(tonumber(string.match(entry[2][2], '%d+')))
    end
  end
  return { why }
end

-- A restore or a fail-over hands positions out again, so the entry's time must match too.
local function holds_what_the_writer_read()
  local entry = redis.call('XRANGE', run_log, header.known, header.known)[1]
  local at = entry and tonumber(string.match(entry[2][2], '"at":([^,]+)'))
  return header.known == 0 or (at and (header.known_at == cjson.null or at == header.known_at))
end

local position = last_position(run_log)
if position ~= redis.call('XLEN', run_log) then
  return { 'ARCHIVED' }
end
if not holds_what_the_writer_read() then
  return { 'REPLACED' }
end
local version = agent_log and redis.call('XLEN', agent_log)
if agent_log and version ~= header.version then
  return refuse(agent_log, header.version, 'FENCED')
end
if header.exclusive and tonumber(redis.call('HGET', DECISIVE, header.run) or 0) > header.seen then
  return refuse(run_log, header.seen, 'CONFLICT')
end

for n = 1, header.events do
  local entry = '{"position":' .. (position + n) .. ',' .. ARGV[n + 1]
  local fields = n == 1 and { 'entry', entry, 'token', header.token } or { 'entry', entry }
  redis.call('XADD', run_log, (position + n) .. '-0', unpack(fields))
  if agent_log then
    redis.call('XADD', agent_log, (version + n) .. '-0', unpack(fields))
  end
end
for n, name in ipairs(header.blobs) do
  redis.call('HSET', PREFIX .. 'spool:' .. header.run, name, ARGV[1 + header.events + n])
end
if header.settles ~= cjson.null then
  local reservation = redis.call('HGET', RESERVED, header.settles)
  local usd = header.usd ~= cjson.null and header.usd or cjson.decode(reservation or '[0]')[1]
  if usd > 0 then
    local hour = SPENT .. math.floor(header.now / 3600)
    redis.call('INCRBYFLOAT', hour, usd)
    redis.call('EXPIRE', hour, SPENT_HOURS * 3600)
  end
  redis.call('HDEL', RESERVED, header.settles)
end
if header.decisive then
  redis.call('HSET', DECISIVE, header.run, position + header.events)
end
if position == 0 then
  redis.call('ZADD', PREFIX .. 'runs', header.now, header.run)
end
for _, command in ipairs(header.commands) do
  enqueue(command[1], command[2])
end
return appended_at(position + 1)
