-- How much of Redis's memory each kind of data that cannot be evicted may take.
local KEPT_SHARE = 0.6  -- Graphs, pointers and requests.
local STREAM_SHARE = 0.05  -- Each stream's acknowledged events, and the dead letters.
local BACKLOG_SHARE = 0.15  -- Each stream, before saves are refused.
local JOB_SHARE = {run = 0.6, save = 0.5, warmup = 0.5}
local SERVER_BYTES = 2 * 1024 * 1024  -- What an empty Redis takes, with our scripts and a few connections.

local function max_memory()
  local memory = redis.pcall('INFO', 'memory')
  local most = type(memory) == 'string' and tonumber(string.match(memory, '\nmaxmemory:(%d+)'))
  return most and most > 0 and most
end

local function room_in(limit)
  return math.max(limit - SERVER_BYTES, limit / 4)
end

local function kept_bytes()
  local bytes = redis.call('HMGET', STATE, 'bytes:graphs', 'bytes:pointers', 'bytes:requests')
  return (bytes[1] or 0) + (bytes[2] or 0) + (bytes[3] or 0)
end

-- What the others leave to open jobs. Some is left for outcomes, which would otherwise be evicted unread.
local function room_for_jobs(limit, priority)
  local streams = (state['bytes:assembled'] or 0) + (state['bytes:failed'] or 0) + (state['bytes:dead'] or 0)
  local left = room_in(limit) * (priority == 'run' and 0.95 or 0.85) - kept_bytes() - streams
  return math.min(limit * JOB_SHARE[priority], left)
end
