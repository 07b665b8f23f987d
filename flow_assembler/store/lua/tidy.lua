-- Removes what is due among the keys that have no TTL, and keeps them and the streams within their shares of memory.
-- includes: failures, flows, letters, shares
-- opt: max_memory?, rest_ms (nothing is done this soon after the last time)
-- Returns whether there is more to do.
local BATCH, NO_LIMIT_HEADROOM, FEW_KEYS, CALM_MS = 200, 64 * 1024 * 1024, 20, 3600 * 1000
if now_ms - (state.tidied or 0) < opt.rest_ms then return false end

local info = redis.pcall('INFO', 'memory', 'keyspace')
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

local function stop_keeping(member, is_done)
  local ref, reader = string.match(member, '^(%S+) (.*)$')
  remove_reader(ref, reader, is_done)
end

local function expire_readers()
  for _, stream in ipairs(STREAMS) do
    local groups, bound = groups_of(stream), due_in(-setting('request_ttl_seconds'))  -- A first group may yet start.
    if #groups > 0 then
      local awaited = oldest_awaited(stream, groups)
      bound = awaited and time_of(awaited) - 1 or '+inf'
    end
    for _, member in ipairs(up_to(readers_key(stream), bound)) do stop_waiting(member) end
  end
  for _, member in ipairs(up_to(readers_key(), now_ms)) do stop_keeping(member, true) end
end

local function expire_flow(flow)
  local due, names = 0, entries_of(flow, read_pointers(flow))
  for name in pairs(names) do  -- To use a flow's graph is to use the flow.
    local used_at = (redis.call('ZSCORE', DUE_GRAPHS, name) or 0) - setting('cache_ttl_seconds') * 1000
    due = math.max(due, used_at + setting('pointer_ttl_seconds') * 1000)
  end
  if due > now_ms then return redis.call('ZADD', DUE_FLOWS, due, flow) end
  for name in pairs(names) do  -- The graph has its own time.
    if redis.call('ZSCORE', DUE_GRAPHS, name) then mark_loose(name) end
  end
  forget_flow(flow)
end

local function expire()
  expire_readers()
  for _, name in ipairs(up_to(DUE_GRAPHS, now_ms)) do remove_entry(name) end
  for _, flow in ipairs(up_to(DUE_FLOWS, now_ms)) do expire_flow(flow) end
  for _, member in ipairs(up_to(FAILED, after(-setting('retry_ttl_seconds')))) do forget_listed_failure(member) end
  for _, key in ipairs(up_to(P .. 'due:keys', now_ms)) do
    redis.call('UNLINK', key)
    redis.call('ZREM', P .. 'due:keys', key)
  end
end

-- Frees the least valuable thing there is. Returns false if all is needed.
local function give_way()
  if first(readers_key()) then
    stop_keeping(first(readers_key()))
    return true
  end
  for _, stream in ipairs(STREAMS) do
    if first(readers_key(stream)) and #groups_of(stream) == 0 then
      stop_waiting(first(readers_key(stream)))
      return true
    end
  end
  if not first(DUE_GRAPHS) then return false end
  redis.call('HINCRBY', STATE, 'graphs_evicted', remove_entry(first(DUE_GRAPHS)))
  state.evicted_at = now_ms
  return true
end

local function shrink_kept(most)
  for _ = 1, BATCH do
    if kept_bytes() <= most or not give_way() then return end
  end
  has_more = true
end

-- By how much Redis is too full, if it has nothing left to evict. Then others' data has taken some of our shares.
local function shortfall()
  local evictable = 0
  for count in string.gmatch(info, ',expires=(%d+)') do evictable = evictable + count end
  if fact('maxmemory') == 0 or evictable > FEW_KEYS then return 0 end
  local passing = fact('mem_not_counted_for_evict') + fact('mem_clients_normal') + (state.queued_bytes or 0)
  return math.max(fact('used_memory') - passing - 0.9 * fact('maxmemory'), 0)
end

-- What one of a stream's events takes. Events are abridged to much the same size, so those at both ends stand for all.
local function event_bytes(key)
  local length, sampled = 0, 0
  for _, range in ipairs({{'XRANGE', '-', '+'}, {'XREVRANGE', '+', '-'}}) do
    for _, found in ipairs(redis.call(range[1], key, range[2], range[3], 'COUNT', 10)) do
      length, sampled = length + #found[2][2], sampled + 1
    end
  end
  return 1.25 * length / math.max(sampled, 1) + 64
end

local limit = opt.max_memory or fact('maxmemory')
local room, short = limit > 0 and room_in(limit), shortfall()
for _, stream in ipairs({'assembled', 'failed', 'dead'}) do
  local key = stream_key(stream)
  local each = event_bytes(key)
  if room then
    local most = math.min(room * STREAM_SHARE, math.max(redis.call('XLEN', key) * each - short, room * 0.01))
    local trimmed = trim(stream, math.max(math.floor(most / each), 1), BATCH)
    short, has_more = short - trimmed * each, has_more or trimmed == BATCH
  end
  local fitting = room and math.ceil(room * BACKLOG_SHARE / each) or 0  -- For the limit of a backlog.
  redis.call('HSET', STATE, 'bytes:' .. stream, digits(redis.call('XLEN', key) * each), 'fits:' .. stream, fitting)
end
expire()
if room then shrink_kept(math.min(room * KEPT_SHARE, short > 0 and kept_bytes() - short or room)) end

-- While it is crowded, to bring one graph back would only push another out.
local is_crowded = room and (kept_bytes() > 0.9 * room * KEPT_SHARE or now_ms - (state.evicted_at or 0) < CALM_MS)
local headroom = room and math.min(math.floor(room / 50), NO_LIMIT_HEADROOM) or NO_LIMIT_HEADROOM
redis.call('HSET', STATE, 'tidied', now_ms, 'memory_limit', limit, 'headroom', headroom,
           'evicted_at', state.evicted_at or 0, 'is_crowded', is_crowded and 1 or 0)
return has_more
