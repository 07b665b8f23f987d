-- Removes what is due among the keys that have no TTL, and keeps them and the streams within their shares of memory.
-- opt: cache_ttl, draft_ttl, pointer_ttl, request_ttl, max_memory?,
--      rest_ms (nothing is done this soon after the last time)
-- Returns 'resting', 'done' or 'more'.
local BATCH, NO_LIMIT_HEADROOM, FEW_KEYS = 200, 64 * 1024 * 1024, 20
if now_ms - (redis.call('HGET', STATE, 'tidied') or 0) < opt.rest_ms then return 'resting' end

local info = redis.pcall('INFO', 'server', 'memory', 'keyspace')
info = type(info) == 'string' and info or ''
local function fact(name)
  return tonumber(string.match(info, '\n' .. name .. ':(%d+)') or 0)
end

local has_more = false
local function up_to(key, score)
  local members = redis.call('ZRANGE', key, '-inf', score, 'BYSCORE', 'LIMIT', 0, BATCH)
  has_more = has_more or #members == BATCH
  return members
end

local function first(key)
  return redis.call('ZRANGE', key, 0, 0)[1]
end

-- A request has its TTL back, which deletes it if its time has passed.
local function release_request(key, member)
  local ref, bytes = string.match(member, '^(%S+) (%d+)$')
  redis.call('PEXPIREAT', tenant_key(ref, 'request'), redis.call('ZSCORE', key, member) + opt.request_ttl * 1000)
  redis.call('ZREM', key, member)
  account('requests', -bytes)
end

-- Holds that no consumer group is waiting for, which give way to latest graphs.
local unawaited = {'unwatched'}

local function release_runs()
  local too_old = due_in(-math.min(opt.request_ttl, opt.cache_ttl))
  for _, name in ipairs(STREAMS) do
    local stream, requests = stream_key(name), requests_key(name)
    local groups = groups_of(stream)
    local awaited = milliseconds_of(oldest_awaited(stream, groups))
    for _, member in ipairs(up_to(requests, math.max(awaited - 1, due_in(-opt.request_ttl)))) do
      release_request(requests, member)
    end
    for _, member in ipairs(redis.call('ZRANDMEMBER', requests, BATCH)) do  -- Those that were dropped meanwhile.
      if redis.call('EXISTS', tenant_key(member:match('^%S+'), 'request')) == 0 then release_request(requests, member) end
    end
    if #groups == 0 then  -- One may yet start, at the oldest event.
      local oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
      awaited = math.max(milliseconds_of(oldest and oldest[1]), too_old)
      table.insert(unawaited, name)
    end
    for _, entry in ipairs(up_to(runs_key(name), awaited - 1)) do release_run(name, entry) end
  end
  for _, entry in ipairs(up_to(runs_key('unwatched'), too_old)) do release_run('unwatched', entry) end
  for _, member in ipairs(redis.call('ZRANDMEMBER', WANTED, BATCH)) do
    local entry, ref = string.match(member, '^(%S+) (%S+)$')
    if redis.call('EXISTS', tenant_key(ref, 'job')) == 0 then
      redis.call('ZREM', WANTED, member)
      local record = load_record('entry', entry)
      if record then place(entry, record) end
    end
  end
end

local function drop_draft(name)
  local record = entry_record(name)
  let_go(name, record)
  place(name, record)
  redis.call('ZREM', DRAFTS, name)
end

local function drop_graph(name)
  redis.call('ZREM', GRAPHS, name)
  return evict(name)
end

local function expire()
  for _, name in ipairs(up_to(DRAFTS, due_in(-math.min(opt.draft_ttl, opt.cache_ttl)))) do drop_draft(name) end
  for _, name in ipairs(up_to(GRAPHS, now_ms)) do
    -- A client of release 0.1 renews nothing, but Redis knows when it last read the key. A restart looks like a read.
    local idle = not entry_record(name).stale_at and redis.pcall('OBJECT', 'IDLETIME', tenant_key(name, 'entry'))
    if type(idle) == 'number' and idle + 1 < opt.cache_ttl and idle < 0.9 * fact('uptime_in_seconds') - 1 then
      redis.call('ZADD', GRAPHS, due_in(opt.cache_ttl - idle), name)
    else
      drop_graph(name)
    end
  end
  for _, flow in ipairs(up_to(FLOWS, now_ms)) do
    local due, changed = 0, {}
    for _, name in ipairs(flow_record(flow).pointers) do
      local graph_due = redis.call('ZSCORE', GRAPHS, name)
      if graph_due then  -- To use a flow's graph is to use the flow, and the graph has its own time.
        due, changed[name] = math.max(due, graph_due + (opt.pointer_ttl - opt.cache_ttl) * 1000), entry_record(name)
        changed[name].is_loose = true
      end
    end
    if due > now_ms then redis.call('ZADD', FLOWS, due, flow) else forget_flow(flow, changed) end
  end
end

-- Frees the least valuable thing there is. Returns how many latest graphs that cost, or nothing if all is needed.
local function give_way()
  if first(DRAFTS) then return drop_draft(first(DRAFTS)) or 0 end
  for _, kind in ipairs(unawaited) do
    if first(runs_key(kind)) then return release_run(kind, first(runs_key(kind))) or 0 end
  end
  return first(GRAPHS) and drop_graph(first(GRAPHS))
end

local function shrink_kept(most)
  local evicted = 0
  for _ = 1, BATCH do
    local cost = kept_bytes() > most and give_way()
    if not cost then return evicted end
    evicted = evicted + cost
  end
  has_more = true
  return evicted
end

-- By how much Redis is too full, if it has nothing left to evict. Then others' data has taken some of our shares.
local function shortfall()
  local evictable = 0
  for count in string.gmatch(info, ',expires=(%d+)') do evictable = evictable + count end
  if fact('maxmemory') == 0 or evictable > FEW_KEYS then return 0 end
  local passing = fact('mem_not_counted_for_evict') + fact('mem_clients_normal')
  local lasting = fact('used_memory') - passing - (redis.call('HGET', STATE, 'queued_bytes') or 0)
  return math.max(lasting - 0.9 * fact('maxmemory'), 0)
end

local limit = opt.max_memory or fact('maxmemory')
local room, state = limit > 0 and room_in(limit), {}
local short = shortfall()
for _, name in ipairs({'assembled', 'failed', 'dead'}) do
  local stream = stream_key(name)
  local before = stream_bytes(stream)
  local most = room and math.min(room * STREAM_SHARE, math.max(before - short, room * 0.01))
  local bytes = most and trim_bytes(stream, before, most)
  short, state['bytes:' .. name] = short - (before - (bytes or before)), bytes or before
  -- submit.lua takes this for the limit of a backlog.
  local is_large = bytes and bytes > room * STREAM_SHARE
  state['fits:' .. name] = is_large and math.ceil(redis.call('XLEN', stream) * room * BACKLOG_SHARE / bytes) or 0
end
release_runs()
expire()
local most = room and math.min(room * KEPT_SHARE, short > 0 and kept_bytes() - short or room)
local evicted = room and shrink_kept(most) or 0

state.tidied, state.memory_limit = now_ms, limit
state.headroom = room and math.min(math.floor(room / 50), NO_LIMIT_HEADROOM) or NO_LIMIT_HEADROOM
local fields = {}
for name, value in pairs(state) do
  table.insert(fields, name)
  table.insert(fields, string.format('%.0f', value))
end
redis.call('HSET', STATE, unpack(fields))
if evicted > 0 then redis.call('HINCRBY', STATE, 'graphs_evicted', evicted) end
return has_more and 'more' or 'done'
