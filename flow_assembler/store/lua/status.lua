-- Reads the workers, the queues and the streams at one instant.
-- Returns {{environment, max_backlog}, open jobs outside the queues, workers, queues, streams, dead letters, memory}.
local workers, queues, streams = {}, {}, {}
for _, worker in ipairs(redis.call('HVALS', P .. 'workers')) do
  if cjson.decode(worker).expires >= now then table.insert(workers, worker) end
end
for i, name in ipairs(QUEUES) do
  local oldest = redis.call('ZRANGE', P .. 'waiting:' .. name, 0, 0, 'WITHSCORES')[2]
  queues[i] = {name, redis.call('ZCARD', P .. 'waiting:' .. name), math.max(0, now - (oldest or now))}
end
for i, name in ipairs(STREAMS) do
  local stream, groups = stream_key(name), {}
  for j, group in ipairs(groups_of(stream)) do
    groups[j] = {group.name, group.consumers, group.pending, backlog(stream, group)}
  end
  streams[i] = {name, redis.call('XLEN', stream), groups, redis.call('HGET', STATE, 'fits:' .. name)}
end
local state = redis.call('HMGET', STATE, 'environment', 'max_backlog')
local memory = {
  redis.call('HMGET', P .. 'kept', 'bytes:graphs', 'bytes:pointers', 'bytes:requests'),
  redis.call('HMGET', STATE, 'queued_bytes', 'bytes:assembled', 'bytes:failed', 'bytes:dead',
             'memory_limit', 'graphs_evicted'),
}
return {state, redis.call('ZCARD', LEASES), workers, queues, streams, redis.call('XLEN', stream_key('dead')), memory}
