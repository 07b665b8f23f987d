-- How much of Redis's memory each kind of data that cannot be evicted may take.
local KEPT_SHARE = 0.6  -- Graphs, drafts, pointers and requests.
local STREAM_SHARE = 0.05  -- Each stream's acknowledged events, and the dead letters.
local BACKLOG_SHARE = 0.15  -- Each stream, before saves are refused.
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
  local bytes = redis.call('HMGET', P .. 'kept', 'bytes:graphs', 'bytes:pointers', 'bytes:requests')
  return (bytes[1] or 0) + (bytes[2] or 0) + (bytes[3] or 0)
end

-- What the others leave to open jobs. Some is spared for outcomes, which would otherwise be evicted unread.
local function room_for_jobs(limit, reason)
  local streams = redis.call('HMGET', STATE, 'bytes:assembled', 'bytes:failed', 'bytes:dead')
  local held = kept_bytes() + (streams[1] or 0) + (streams[2] or 0) + (streams[3] or 0)
  return room_in(limit) * (reason == 'run' and 0.95 or 0.85) - held
end
