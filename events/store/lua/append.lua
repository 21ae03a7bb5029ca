-- Appends events and queues commands, all or nothing.
-- KEYS: the run's log, the agent's log (if an agent writes)
-- ARGV: a JSON header, then each entry's JSON without its opening brace and position
-- Returns the position of the first event, or CONFLICT, FENCED or ARCHIVED.
local run_log, agent_log = KEYS[1], KEYS[2]
local header = cjson.decode(ARGV[1])
local DECISIVE = PREFIX .. 'decisive' -- hash: run -> position of its last decisive event

-- A lost reply makes the client send the script again. Its token tells that from a rival.
local function refuse(log, after, why)
  for _, entry in ipairs(redis.call('XRANGE', log, after + 1, '+')) do
    if entry[2][4] == header.token then
      return tonumber(string.match(entry[2][2], '%d+'))
    end
  end
  return why
end

local position = last_position(run_log)
if position ~= redis.call('XLEN', run_log) then
  return 'ARCHIVED'
end
local version = agent_log and redis.call('XLEN', agent_log)
if agent_log and version ~= header.version then
  return refuse(agent_log, header.version, 'FENCED')
end
if header.seen > position then
  return 'FENCED' -- The log was purged, or Redis lost its end.
end
if header.exclusive and tonumber(redis.call('HGET', DECISIVE, header.run) or 0) > header.seen then
  return refuse(run_log, header.seen, 'CONFLICT')
end

for n = 1, #ARGV - 1 do
  local entry = '{"position":' .. (position + n) .. ',' .. ARGV[n + 1]
  local fields = n == 1 and { 'entry', entry, 'token', header.token } or { 'entry', entry }
  redis.call('XADD', run_log, (position + n) .. '-0', unpack(fields))
  if agent_log then
    redis.call('XADD', agent_log, (version + n) .. '-0', unpack(fields))
  end
end
if header.decisive then
  redis.call('HSET', DECISIVE, header.run, position + #ARGV - 1)
end
if position == 0 then
  redis.call('ZADD', PREFIX .. 'runs', header.now, header.run)
end
redis.call('ZADD', PREFIX .. 'changed', redis.call('INCR', PREFIX .. 'changes'), header.run)
for _, command in ipairs(header.commands) do
  enqueue(command[1], command[2])
end
return position + 1
