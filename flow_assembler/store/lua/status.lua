-- Reads the workers, the queues and the streams at one instant. It writes nothing, so it runs on a replica too.
-- includes: groups, queues
-- Returns {the state hash, open jobs outside the queues, workers, queues, streams, dead letters}.
local workers, queues, streams = {}, {}, {}
for _, worker in ipairs(redis.call('HVALS', P .. 'workers')) do
  if cjson.decode(worker).expires >= now then table.insert(workers, worker) end
end
for i, queue in ipairs(QUEUES) do
  local oldest = redis.call('ZRANGE', waiting_key(queue), 0, 0, 'WITHSCORES')[2]
  queues[i] = {queue, redis.call('ZCARD', waiting_key(queue)), math.max(0, now - (oldest or now))}
end
for i, stream in ipairs(STREAMS) do
  local groups = {}
  for j, group in ipairs(groups_of(stream)) do
    groups[j] = {group.name, group.consumers, group.pending, backlog(stream, group)}
  end
  streams[i] = {stream, redis.call('XLEN', stream_key(stream)), groups}
end
local letters = redis.call('XLEN', stream_key('dead'))
return {redis.call('HGETALL', STATE), redis.call('ZCARD', LEASES), workers, queues, streams, letters}
