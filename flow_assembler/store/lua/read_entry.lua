-- Reads a cache entry's outcome, and renews the entry's life. The caller checks that the outcome is intact.
-- includes: entries
-- opt: tenant (as in keys), flow_hash, environment?, renew?, stale_too?
-- Returns the outcome, or {key, length} if that is large, or nothing.
local SETTLED_SECONDS = 60
local environment = opt.environment or state.environment
local name = environment and opt.tenant .. ':' .. environment .. ':' .. opt.flow_hash
if not (name and has_entry(name)) then return false end

local key, life = tenant_key(name, 'entry'), setting('cache_ttl_seconds')
local stale_at, loose = unpack(redis.call('HMGET', key, 'stale_at', 'loose'))
if stale_at and tonumber(stale_at) <= now_ms and not opt.stale_too then return false end
if opt.renew and not stale_at then
  local left = redis.call('TTL', key)
  if left == -1 then
    redis.call('ZADD', DUE_GRAPHS, 'XX', due_in(life), name)
  -- A draft that is read well after the next save is a revision that somebody goes on using.
  elseif (loose and left < life) or left < math.min(life, setting('draft_ttl_seconds')) - SETTLED_SECONDS then
    mark_loose(name)
    redis.call('EXPIRE', key, life)
  end
end

local length = redis.call('HSTRLEN', key, 'outcome')
return length > SMALL_BYTES and {key, length} or redis.call('HGET', key, 'outcome')
