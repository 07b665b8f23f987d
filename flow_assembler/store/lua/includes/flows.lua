-- What a flow id keeps: its pointers, the entries that they name, and its drafts.
-- includes: entries, pointers
local MOST_DRAFTS = 2  -- Enough for an undo, and for a reader that is a save or two behind.

local function entries_of(flow, pointers)
  local names = {}
  for _, pointer in pairs(pointers) do
    local name = entry_named(flow, pointer.event)
    if name then names[name] = true end
  end
  return names
end

local function add_draft(flow, name)
  local drafts = tenant_key(flow, 'drafts')
  hold(name, 'drafts', flow)
  redis.call('LREM', drafts, 0, name)
  if redis.call('LPUSH', drafts, name) > MOST_DRAFTS then release(redis.call('RPOP', drafts), 'drafts', flow) end
end

-- Writes the pointers that differ from those `before`. An entry that they no longer name becomes a draft.
local function keep_flow(flow, before, pointers)
  local named, length = entries_of(flow, pointers), 0
  for _, kind in ipairs({'latest', 'assembled'}) do
    local key, pointer = tenant_key(flow, kind), pointers[kind]
    if pointer and pointer ~= before[kind] then redis.call('SET', key, pointer.text) end
    if before[kind] and not pointer then redis.call('DEL', key) end
    length = length + (pointer and #pointer.text or 0)
  end
  for name in pairs(named) do
    hold(name, 'flows', flow)
    if redis.call('LREM', tenant_key(flow, 'drafts'), 0, name) > 0 then release(name, 'drafts', flow) end
  end
  for name in pairs(entries_of(flow, before)) do
    if not named[name] then
      add_draft(flow, name)
      release(name, 'flows', flow)
    end
  end
  count_kept('pointers', flow, length)
  redis.call('ZADD', DUE_FLOWS, due_in(setting('pointer_ttl_seconds')), flow)
end

-- Returns 1 if the flow had a latest pointer, and else 0.
local function forget_flow(flow)
  for name in pairs(entries_of(flow, read_pointers(flow))) do release(name, 'flows', flow) end
  for _, name in ipairs(redis.call('LRANGE', tenant_key(flow, 'drafts'), 0, -1)) do release(name, 'drafts', flow) end
  count_kept('pointers', flow, nil)
  redis.call('ZREM', DUE_FLOWS, flow)
  for _, kind in ipairs({'assembled', 'drafts', 'newest', 'fetched'}) do redis.call('DEL', tenant_key(flow, kind)) end
  return redis.call('DEL', tenant_key(flow, 'latest'))
end
