-- Gives a cache entry the life that its holders call for. Its record counts them: `pointers`, `drafts` and `runs`.
-- While the entry is in Redis, the record also has its `bytes` and `sources`. A source is kept while a record names it.
-- `is_loose` says that something with no flow id uses the entry too, so it outlives its holders, under a TTL.
-- `stale_at` is when a verdict that may pass stops being a hit.
-- opt: cache_ttl, draft_ttl

-- What a value takes in Redis, with the allocator's rounding, its key and its place in this ledger.
local function footprint(length)
  return math.floor(length * 1.12) + 512
end

local function account(kind, bytes)
  if bytes ~= 0 and redis.call('HINCRBY', KEPT, 'bytes:' .. kind, bytes) == 0 then
    redis.call('HDEL', KEPT, 'bytes:' .. kind)
  end
end

local function length_of(key)
  local length = redis.pcall('STRLEN', key)
  return type(length) == 'number' and length or 0
end

local function source_field(kind, name, sha256)
  return kind .. ':' .. string.match(name, '^[^:]*:') .. sha256
end

local function sources_of(key)
  local head = redis.pcall('GETRANGE', key, 0, 2047)
  if type(head) ~= 'string' then return {} end
  if #head == 2048 and not head:find(']', 1, true) then head = redis.call('GET', key) end
  local sources = {}
  for sha256 in string.gmatch(head:match('^{"format":%d+,"sources":%[(.-)%]') or '', '%x+') do
    table.insert(sources, sha256)
  end
  return sources
end

local function is_whole(name)
  local key = tenant_key(name, 'entry')
  for _, sha256 in ipairs(sources_of(key)) do
    if redis.call('EXISTS', tenant_key(name, 'source', sha256)) == 0 then return false end
  end
  return redis.call('EXISTS', key) == 1
end

local function keep_source(name, sha256)
  local key = tenant_key(name, 'source', sha256)
  if redis.call('PERSIST', key) == 1 then redis.call('HSET', KEPT, source_field('loose', name, sha256), 1) end
  if redis.call('HINCRBY', KEPT, source_field('source', name, sha256), 1) == 1 then
    local bytes = footprint(length_of(key))
    redis.call('HSET', KEPT, source_field('size', name, sha256), bytes)
    account('graphs', bytes)
  end
end

local function release_source(name, sha256)
  local count = source_field('source', name, sha256)
  if redis.call('HINCRBY', KEPT, count, -1) > 0 then return end
  local key, size = tenant_key(name, 'source', sha256), source_field('size', name, sha256)
  account('graphs', -(redis.call('HGET', KEPT, size) or 0))
  redis.call('HDEL', KEPT, count, size)
  local is_loose = redis.call('HDEL', KEPT, source_field('loose', name, sha256)) == 1
  redis.call('EXPIRE', key, is_loose and opt.cache_ttl or 0)
end

-- For an entry that has a TTL and no record: its sources are to live at least as long.
local function lend_sources(name, sources)
  for _, sha256 in ipairs(sources) do
    if redis.call('HEXISTS', KEPT, source_field('source', name, sha256)) == 1 then
      redis.call('HSET', KEPT, source_field('loose', name, sha256), 1)
    else
      redis.call('EXPIRE', tenant_key(name, 'source', sha256), opt.cache_ttl)
    end
  end
end

local function forget_content(name, record)
  for _, sha256 in ipairs(record.sources or {}) do release_source(name, sha256) end
  account('graphs', -(record.bytes or 0))
  record.bytes, record.sources = nil, nil
end

local function note_content(name, record)
  local key = tenant_key(name, 'entry')
  local length, sources = length_of(key), sources_of(key)
  for _, sha256 in ipairs(sources) do keep_source(name, sha256) end
  forget_content(name, record)
  if length > 0 then
    record.bytes, record.sources = footprint(length), sources
    account('graphs', record.bytes)
  end
end

local function remove_entry(name, record)
  local removed = redis.call('DEL', tenant_key(name, 'entry'))
  forget_content(name, record)
  record.is_loose, record.stale_at = nil, nil
  return removed
end

local function let_go(name, record)
  if not record.is_loose then return remove_entry(name, record) end
  redis.call('PEXPIREAT', tenant_key(name, 'entry'), record.stale_at or due_in(opt.cache_ttl))
  lend_sources(name, record.sources or {})
  forget_content(name, record)
end

local function is_wanted(name)
  return redis.call('ZRANGE', WANTED, '[' .. name .. ' ', '(' .. name .. '!', 'BYLEX', 'LIMIT', 0, 1)[1] ~= nil
end

-- To be called after any change to a record, which it saves.
local function place(name, record)
  local key, tier = tenant_key(name, 'entry'), nil
  local is_held = record.runs > 0 or (record.pointers == 0 and is_wanted(name))
  local is_unused = not is_held and record.pointers + record.drafts == 0
  if is_unused then
    let_go(name, record)
  elseif record.bytes and is_held then
    redis.call('PERSIST', key)
  elseif record.bytes and record.pointers > 0 then
    tier = 'graphs'
    redis.call('ZADD', GRAPHS, record.stale_at or due_in(opt.cache_ttl), name)
    if record.stale_at then redis.call('PEXPIREAT', key, record.stale_at) else redis.call('PERSIST', key) end
  elseif record.bytes then
    tier = 'drafts'
    redis.call('ZADD', DRAFTS, now_ms, name)
    local life = record.is_loose and opt.cache_ttl or math.min(opt.draft_ttl, opt.cache_ttl)
    redis.call('PEXPIREAT', key, record.stale_at or due_in(life))
  end
  if record.tier and record.tier ~= tier then redis.call('ZREM', KEPT .. ':' .. record.tier, name) end
  record.tier = tier
  if is_unused then redis.call('HDEL', KEPT, 'entry:' .. name) else save_record('entry', name, record) end
end

local function evict(name)
  local record = entry_record(name)
  local removed = remove_entry(name, record)
  place(name, record)
  return removed
end

local function release_run(kind, name)
  if redis.call('ZREM', runs_key(kind), name) == 0 then return end
  local record = entry_record(name)
  record.runs = math.max(record.runs - 1, 0)
  place(name, record)
end
