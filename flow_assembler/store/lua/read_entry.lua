-- Reads a cache entry and its sources, and renews their TTLs. The caller checks that they are intact.
-- opt: root (the tenant's), flow_hash, environment?, cache_ttl?, keep_ttl?
-- Returns {entry, source...}, or nothing.
local state = as_table(redis.call('HGETALL', STATE))
local environment = opt.environment or state.environment
local key = environment and opt.root .. ':entry:' .. environment .. ':' .. opt.flow_hash
local entry = key and read_text(key)
if not entry then return false end

-- Only the header is decoded, since the graph after it may be megabytes.
local is_json, header = pcall(cjson.decode, entry:sub(1, (entry:find(',"value":', 1, true) or 1) - 1) .. '}')
if not is_json or type(header.sources) ~= 'table' then return false end

local reply, keys = {entry}, {key}
for _, sha256 in ipairs(header.sources) do
  table.insert(keys, opt.root .. ':source:' .. tostring(sha256))
  local source = read_text(keys[#keys])
  if not source then return false end
  table.insert(reply, source)
end
for _, each in ipairs(opt.keep_ttl and {} or keys) do
  if opt.cache_ttl or state.cache_ttl then redis.call('EXPIRE', each, opt.cache_ttl or state.cache_ttl) end
end
return reply
