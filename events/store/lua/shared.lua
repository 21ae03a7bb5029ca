-- Prepended to every script.
local PREFIX = 'perennial:'
local GROUP = 'perennial'
local QUEUED = PREFIX .. 'queued' -- hash: command key -> id of its entry in its stream
local AGAIN = PREFIX .. 'again' -- set: keys that were queued again before they were finished
local TIMERS = PREFIX .. 'timers' -- sorted set: command key by the time it is due
local CLOCK = PREFIX .. 'clock' -- hash: when a heartbeat was last seen; how far the clock has jumped
local SPENT = PREFIX .. 'spent:' -- with an hour: the dollars that all runs were billed in it
local SPENT_HOURS = 25 -- So many cover any 24 hours that end in the newest.
local RESERVED = PREFIX .. 'reserved' -- hash: run|agent -> [dollars, time], under a daily budget

local function stream_of(key)
  return PREFIX .. 'commands:' .. string.match(key, '^[^|]+')
end

-- At most one entry exists for a key, so no two processes ever hold the same subject.
local function enqueue(key, at)
  if at > 0 then
    redis.call('ZADD', TIMERS, at, key)
    return
  end
  redis.call('ZREM', TIMERS, key)
  local stream = stream_of(key)
  local id = redis.call('HGET', QUEUED, key)
  if id and #redis.call('XRANGE', stream, id, id) > 0 then
    redis.call('SADD', AGAIN, key)
  else
    redis.call('HSET', QUEUED, key, redis.call('XADD', stream, '*', 'key', key))
  end
end

local function holds(consumer, stream, id)
  return #redis.call('XPENDING', stream, GROUP, id, id, 1, consumer) > 0
end

-- Differs after every restart and fail-over. It is '' for a user who may not run INFO.
local function server_id()
  local info = redis.pcall('INFO', 'server')
  return type(info) == 'string' and string.match(info, 'run_id:(%x+)') or ''
end

local function last_position(log)
  local last = redis.call('XREVRANGE', log, '+', '-', 'COUNT', 1)[1]
  return last and tonumber(string.match(last[1], '^%d+')) or 0
end

local function wall_time()
  local now = redis.call('TIME')
  return now[1] + now[2] / 1e6
end

-- Entries as one JSON array, which a client decodes in one call.
local function page(log, after, size)
  local entries = {}
  if size > 0 then
    for n, entry in ipairs(redis.call('XRANGE', log, after + 1, '+', 'COUNT', size)) do
      entries[n] = entry[2][2]
    end
  end
  return '[' .. table.concat(entries, ',') .. ']'
end

