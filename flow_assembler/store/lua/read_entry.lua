-- Reads a cache entry and its sources, and renews their life. The caller checks that they are intact.
-- opt: tenant (as in keys), flow_hash, environment?, cache_ttl?, keep_ttl?, stale_too?,
--      without_sources? (they must be there all the same)
-- Returns {entry, source...}, or nothing.
local SETTLED_MS = 60 * 1000
local state = redis.call('HMGET', STATE, 'environment', 'entry_seconds')
local environment, ttl = opt.environment or state[1], opt.cache_ttl or state[2]
local name = environment and opt.tenant .. ':' .. environment .. ':' .. opt.flow_hash
local entry = name and read_text(tenant_key(name, 'entry'))
if not entry then return false end

-- Only the header is decoded, since the graph after it may be megabytes.
local is_json, header = pcall(cjson.decode, entry:sub(1, (entry:find(',"value":', 1, true) or 1) - 1) .. '}')
if not is_json or type(header.sources) ~= 'table' then return false end
if header.may_pass then
  -- A run's event may keep such a verdict for longer than it counts as a hit.
  local is_stale = (entry_record(name).stale_at or math.huge) <= now_ms
  return (opt.stale_too or not is_stale) and {entry}
end

local reply, keys = {entry}, {tenant_key(name, 'entry')}
for _, sha256 in ipairs(header.sources) do
  table.insert(keys, tenant_key(name, 'source', tostring(sha256)))
  local source = redis.pcall(opt.without_sources and 'STRLEN' or 'GET', keys[#keys])
  if not source or source == 0 or type(source) == 'table' then return false end
  if not opt.without_sources then table.insert(reply, source) end
end

if opt.keep_ttl or not ttl then return reply end
if redis.call('PTTL', keys[1]) == -1 then
  redis.call('ZADD', GRAPHS, 'XX', due_in(ttl), name)
  return reply
end
for _, key in ipairs(keys) do redis.call('EXPIRE', key, ttl, 'XX') end
-- A draft that is read well after the next save is a revision that somebody goes on using.
if now_ms - (redis.call('ZSCORE', DRAFTS, name) or now_ms) > SETTLED_MS then
  local record = entry_record(name)
  record.is_loose = true
  save_record('entry', name, record)
end
return reply
