-- A cache entry is a hash, named `<tenant>:<environment>:<flow hash>`. It lives as long as its holders call for.
--   outcome               one Zstandard frame
--   diagnostics           those of its events, and their references, if they were too many for the streams
--   records               those that it was made of, for a drop
--   stale_at              when a rejection that may pass stops being a hit
--   loose                 something with no flow id uses it too, so it outlives its holders, under a TTL
--   <kind> <holder>       one hold. The kinds are `flows` (for their pointers), `drafts` and `runs`.
--   flows, drafts, runs   how many holds of each kind there are
-- includes: kept

local function entry_named(ref, event)
  local has_entry = event.status ~= 'failed' and type(event.flow_hash) == 'string'
    and type(event.environment) == 'string'
  return has_entry and tenant_of(ref) .. ':' .. event.environment .. ':' .. event.flow_hash or nil
end

local function has_entry(name)
  return redis.pcall('HEXISTS', tenant_key(name, 'entry'), 'outcome') == 1
end

local function remove_entry(name)
  count_kept('graphs', name, nil)
  redis.call('ZREM', DUE_GRAPHS, name)
  return redis.call('UNLINK', tenant_key(name, 'entry'))
end

-- Gives an entry the life that it now calls for. Only one that no run needs is ever due, or gives way.
local settled = {}
local function settle(name)
  settled[name] = true
  if not has_entry(name) then return remove_entry(name) end
  local key = tenant_key(name, 'entry')
  local flows, drafts, runs, loose, stale_at =
    unpack(redis.call('HMGET', key, 'flows', 'drafts', 'runs', 'loose', 'stale_at'))
  if flows and not runs then
    redis.call('ZADD', DUE_GRAPHS, due_in(setting('cache_ttl_seconds')), name)
  else
    redis.call('ZREM', DUE_GRAPHS, name)
  end
  if flows or runs then
    local function length(field) return redis.call('HSTRLEN', key, field) end
    count_kept('graphs', name, length('outcome') + length('diagnostics') + length('records'))
    return redis.call('PERSIST', key)
  end
  count_kept('graphs', name, nil)
  local life = setting('cache_ttl_seconds')
  if not loose then life = drafts and math.min(life, setting('draft_ttl_seconds')) or 0 end
  redis.call('PEXPIREAT', key, math.min(due_in(life), tonumber(stale_at) or math.huge))
end

local function hold(name, kind, holder)
  local key = tenant_key(name, 'entry')
  if has_entry(name) and redis.call('HSETNX', key, kind .. ' ' .. holder, '') == 1 then
    redis.call('HINCRBY', key, kind, 1)
    settle(name)
  end
end

local function release(name, kind, holder)
  local key = tenant_key(name, 'entry')
  if not has_entry(name) then return remove_entry(name) end
  if redis.call('HDEL', key, kind .. ' ' .. holder) == 0 then return end
  if redis.call('HINCRBY', key, kind, -1) == 0 then redis.call('HDEL', key, kind) end
  settle(name)
end

local function mark_loose(name)
  if has_entry(name) then redis.call('HSETNX', tenant_key(name, 'entry'), 'loose', 1) end
end
