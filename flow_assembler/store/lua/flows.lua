-- A flow's record has the entries that its `pointers` name, its newest `drafts`, and the `bytes` of its pointers.
local MOST_DRAFTS = 2  -- Enough for an undo, and for a reader that is a save or two behind.
local POINTERS = {'latest', 'assembled'}

local function entry_named(flow, event)
  local has_entry = event.status ~= 'failed' and type(event.flow_hash) == 'string'
    and type(event.environment) == 'string'
  return has_entry and string.match(flow, '^[^:]*:') .. event.environment .. ':' .. event.flow_hash or nil
end

local function flow_record(flow)
  return load_record('flow', flow) or {pointers = {}, drafts = {}, bytes = 0}
end

-- Moves the flow's holds from the entries in one record to those in another, and places each that this changes.
-- `changed` has the records of entries that the caller has changed, by name.
local function move_holds(old, new, changed)
  local roles = {}
  for i, record in ipairs({old, new}) do
    for _, role in ipairs({'pointers', 'drafts'}) do
      for _, name in ipairs(record[role]) do
        roles[name] = roles[name] or {}
        roles[name][i] = role
      end
    end
  end
  for name, role in pairs(roles) do
    if role[1] ~= role[2] then
      local record = changed[name] or entry_record(name)
      if role[1] then record[role[1]] = math.max(record[role[1]] - 1, 0) end
      if role[2] then record[role[2]] = record[role[2]] + 1 end
      if role[2] == 'pointers' and not record.bytes then note_content(name, record) end
      changed[name] = record
    end
  end
  for name, record in pairs(changed) do place(name, record) end
  account('pointers', new.bytes - old.bytes)
end

-- `pointers` are the flow's as they now stand. `ended` is the entry of a job that may have moved none of them.
local function keep_flow(flow, pointers, ended, changed)
  local old, new, seen = flow_record(flow), {pointers = {}, drafts = {}, bytes = 0}, {}
  local function add(list, name)
    if name and not seen[name] and #list < MOST_DRAFTS then table.insert(list, name) end
    seen[name or ''] = true
  end
  for _, pointer in pairs(pointers) do
    add(new.pointers, pointer.entry or pointer.event and entry_named(flow, pointer.event))
    new.bytes = new.bytes + footprint(#pointer.text)
  end
  add(new.drafts, ended)
  for _, name in ipairs(old.pointers) do add(new.drafts, name) end
  for _, name in ipairs(old.drafts) do add(new.drafts, name) end
  move_holds(old, new, changed)
  save_record('flow', flow, new)
end

-- Returns whether the flow had a latest pointer.
local function forget_flow(flow, changed)
  move_holds(flow_record(flow), {pointers = {}, drafts = {}, bytes = 0}, changed)
  redis.call('HDEL', KEPT, 'flow:' .. flow)
  redis.call('ZREM', FLOWS, flow)
  redis.call('DEL', tenant_key(flow, 'assembled'), tenant_key(flow, 'newest'), tenant_key(flow, 'fetched'))
  return redis.call('DEL', tenant_key(flow, 'latest')) == 1
end

-- Takes in pointers that have a TTL, as release 0.1 leaves them, with their entries. Returns whether there were any.
local function adopt(flow)
  local pointers, changed, life = {}, {}, 0
  for _, kind in ipairs(POINTERS) do
    local key = tenant_key(flow, kind)
    life, pointers[kind] = math.max(life, redis.call('PTTL', key)), read_pointer(key)
    local name = pointers[kind] and redis.call('PERSIST', key) and entry_named(flow, pointers[kind].event)
    if name and not changed[name] then
      changed[name] = entry_record(name)
      note_content(name, changed[name])
    end
  end
  if not next(pointers) then return false end
  keep_flow(flow, pointers, nil, changed)
  redis.call('ZADD', FLOWS, 'GT', life > 0 and now_ms + life or due_in(opt.pointer_ttl), flow)
  return true
end

-- `used` names the constructed vertices of one assembly, with spaces between. Those that only the flow's earlier
-- assemblies used are deleted, unless this one is of an old revision. A copy of the flow constructs them again.
local function replace_instances(flow, used, is_latest)
  local key, is_used, outdated = tenant_key(flow, 'instances'), {}, {}
  local before = read_text(key)
  for name in string.gmatch(before and used or '', '%S+') do is_used[name] = true end
  for name in string.gmatch(before or '', '%S+') do
    if not is_used[name] then table.insert(outdated, name) end
  end
  for _, name in ipairs(is_latest and outdated or {}) do redis.call('DEL', tenant_key(flow, 'instance', name)) end
  if not is_latest then used = used .. ' ' .. table.concat(outdated, ' ') end
  if used == '' then redis.call('DEL', key) else redis.call('SET', key, used, 'EX', opt.cache_ttl) end
end
