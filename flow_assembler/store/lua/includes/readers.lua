-- A run that has ended keeps its request and its entry for as long as it has a reader. Its `readers` hash has its
-- `flow_id`, and the entry's name under each reader:
--   event <stream> <id>             the consumer groups of that stream, until all have acknowledged the event
--   task                            its Celery task, until that drops the request or its time is up
--   letter <id> <event id> <group>  a dead letter, until it is replayed or discarded, or its time is up
-- A stream's set lists `<ref> <reader>` by the time of the event, and `unwatched` lists the others by their end.
-- includes: entries, flow_jobs

local function readers_key(stream)
  return P .. 'due:readers:' .. (stream or 'unwatched')
end

local function event_reader(stream, id)
  return 'event ' .. stream .. ' ' .. id
end

-- The stream and the id, if the reader is an event.
local function event_in(reader)
  return string.match(reader, '^event (%S+) (%S+)$')
end

local function readers_of(ref)
  local readers = as_table(redis.call('HGETALL', tenant_key(ref, 'readers')))
  readers.flow_id = nil
  return readers
end

local function add_reader(ref, reader, time, flow_id, entry)
  local request, member = tenant_key(ref, 'request'), ref .. ' ' .. reader
  redis.call('HSET', tenant_key(ref, 'readers'), reader, entry or '', 'flow_id', flow_id or '')
  redis.call('ZADD', readers_key(event_in(reader)), time, member)
  if entry then hold(entry, 'runs', member) end
  redis.call('PERSIST', request)
  count_kept('requests', ref, redis.call('STRLEN', request))
  list_job(ref, flow_id)
end

-- After the last reader the request is deleted if that `is_done` with it, and otherwise has a TTL.
local function remove_reader(ref, reader, is_done)
  local key, member = tenant_key(ref, 'readers'), ref .. ' ' .. reader
  local entry, flow_id = unpack(redis.call('HMGET', key, reader, 'flow_id'))
  redis.call('HDEL', key, reader)
  redis.call('ZREM', readers_key(event_in(reader)), member)
  if entry and entry ~= '' then release(entry, 'runs', member) end
  if redis.call('HLEN', key) > 1 then return end
  redis.call('DEL', key)
  redis.call('EXPIRE', tenant_key(ref, 'request'), is_done and 0 or setting('request_ttl_seconds'))
  count_kept('requests', ref, nil)
  unlist_job(ref, flow_id)
end
