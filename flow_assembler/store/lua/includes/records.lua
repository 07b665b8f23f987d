-- Records hold a flow's values, so flow ids and entries list theirs, for a drop. A name is `<environment>:<digest>`.

-- ARGV has their names and values from `first` on. Returns the names.
local function store_records(ref, first)
  local names, seconds = {}, setting('cache_ttl_seconds')
  for i = first, #ARGV, 2 do
    redis.call('SET', tenant_key(ref, 'instance', ARGV[i]), ARGV[i + 1], 'EX', seconds)
    table.insert(names, ARGV[i])
  end
  return names
end

-- `used` names the records of one assembly, with spaces between. Those that only the flow's earlier
-- assemblies used are deleted, unless this one is of an old revision. A copy of the flow makes them again.
local function replace_records(flow, used, is_latest)
  local key, is_used, outdated = tenant_key(flow, 'instances'), {}, {}
  local before = read_text(key)
  for name in string.gmatch(before and used or '', '%S+') do is_used[name] = true end
  for name in string.gmatch(before or '', '%S+') do
    if not is_used[name] then table.insert(outdated, name) end
  end
  for _, name in ipairs(is_latest and outdated or {}) do redis.call('DEL', tenant_key(flow, 'instance', name)) end
  if not is_latest then used = used .. ' ' .. table.concat(outdated, ' ') end
  if used == '' then redis.call('DEL', key) else redis.call('SET', key, used, 'EX', setting('cache_ttl_seconds')) end
end

local function drop_records_of(entry)
  local names = redis.pcall('HGET', tenant_key(entry, 'entry'), 'records')
  for name in string.gmatch(type(names) == 'string' and names or '', '%S+') do
    redis.call('DEL', tenant_key(entry, 'instance', name))
  end
end
