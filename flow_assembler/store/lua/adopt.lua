-- Takes one step of a walk over the keys, which all workers share, and keeps the pointers and graphs that have a TTL.
-- Release 0.1 wrote them so, and its clients put one on what they read if their own settings name it.
-- opt: cache_ttl, draft_ttl, pointer_ttl, rest_seconds (between two walks)
-- Returns whether the next step should follow at once.
local ROOT, KEYS_A_STEP = P .. 'tenant:', 2000
local cursor, next_walk = unpack(redis.call('HMGET', STATE, 'walk', 'next_walk'))
if now_ms < tonumber(next_walk or 0) then return false end

local function is_kept(flow)
  local record = load_record('flow', flow)
  if not record or redis.call('PTTL', tenant_key(flow, 'latest')) > 0 then return false end
  for _, name in ipairs(record.pointers) do
    local entry = entry_record(name)
    if redis.call('PTTL', tenant_key(name, 'entry')) > 0 and not entry.stale_at then return false end
    for _, sha256 in ipairs(entry.sources or {}) do
      if redis.call('PTTL', tenant_key(name, 'source', sha256)) > 0 then return false end
    end
  end
  return true
end

local found, adopted = redis.call('SCAN', cursor or 0, 'MATCH', ROOT .. '*:latest:*', 'COUNT', KEYS_A_STEP), false
for _, key in ipairs(found[2]) do
  local tenant, name = string.match(key:sub(#ROOT + 1), '^([^:]+):latest:([^:]+)$')
  if tenant and not is_kept(tenant .. ':' .. name) then adopted = adopt(tenant .. ':' .. name) or adopted end
end
local has_ended = found[1] == '0'
redis.call('HSET', STATE, 'walk', found[1])
if has_ended then redis.call('HSET', STATE, 'next_walk', string.format('%.0f', due_in(opt.rest_seconds))) end
return not has_ended and (adopted or not next_walk)
