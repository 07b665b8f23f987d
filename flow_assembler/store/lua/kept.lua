-- The ledger of what Redis may not evict. Such a key has no TTL, so a sorted set here says when it is due, and
-- tidy.lua removes it. An entry is named `<tenant>:<environment>:<hash>`, and a flow `<tenant>:<flow id>`.
local KEPT = P .. 'kept'
local FLOWS = KEPT .. ':flows'  -- By when their pointers expire.
local GRAPHS = KEPT .. ':graphs'  -- The entries that only pointers hold, by when they expire.
local DRAFTS = KEPT .. ':drafts'  -- The entries of superseded revisions, by when they were superseded.
local WANTED = KEPT .. ':wanted'  -- `<entry> <ref>` for each open run by id.
local now_ms = math.floor(now / 1000)

local function due_in(seconds)
  return now_ms + seconds * 1000
end

-- The entries that run events name, by the time of the newest. `kind` is their stream, or 'unwatched' if no consumer
-- group will acknowledge them.
local function runs_key(kind)
  return KEPT .. ':runs:' .. kind
end

-- `<ref> <bytes>` for each request whose event a consumer group has yet to acknowledge, by the time of that event.
local function requests_key(stream_name)
  return KEPT .. ':requests:' .. stream_name
end

local function load_record(kind, name)
  local text = redis.call('HGET', KEPT, kind .. ':' .. name)
  return text and cjson.decode(text)
end

local function save_record(kind, name, record)
  redis.call('HSET', KEPT, kind .. ':' .. name, cjson.encode(record))
end

local function entry_record(name)
  return load_record('entry', name) or {pointers = 0, drafts = 0, runs = 0}
end

local function hold_for_run(kind, name, record, at)
  record.runs = record.runs + redis.call('ZADD', runs_key(kind), 'GT', at, name)
end
