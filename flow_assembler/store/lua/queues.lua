-- An open job is in one `waiting` set or in `leases`. A queue's list holds one Celery message for each waiting job, so
-- its length is the queue's depth. But a message only calls a slot, which then gets the job whose turn it is.
--
-- Jobs wait for their turn in lanes. Each queue is a lane, and large run requests have one more, with a second message
-- each, so that a worker can listen for them alone.
local LARGE_RUN, WAITING_BYTES = 'large-run', P .. 'waiting-bytes'

local function lane_of(job)
  return job.queue == 'large' and is_urgent(job) and LARGE_RUN or job.queue
end

local function lanes_of(queue)
  return queue == 'large' and {queue, LARGE_RUN} or {queue}
end

local function tenant_of(ref)
  return string.match(ref, '^[^:]*')
end

-- A lane is sorted as text, so each tenant's places lie together, the oldest first.
local function place_of(ref, job)
  return tenant_of(ref) .. ':' .. job.submitted .. ':' .. job.bytes .. string.match(ref, ':.*$')
end

local function ref_at(place)
  return (string.gsub(place, ':%d+:%d+:', ':', 1))
end

local function places(lane, start, most)
  return redis.call('ZRANGE', P .. 'turns:' .. lane, '[' .. start .. ':', '(' .. start .. ';', 'BYLEX', 'LIMIT', 0, most)
end

local function count_bytes(place, sign)
  local tenant, bytes = string.match(place, '^([^:]*):%d+:(%d+)')
  if redis.call('HINCRBY', WAITING_BYTES, tenant, sign .. bytes) <= 0 then redis.call('HDEL', WAITING_BYTES, tenant) end
end

local function enter_lane(lane, place)
  local is_new = redis.call('ZADD', P .. 'turns:' .. lane, 0, place) == 1
  if is_new then count_bytes(place, '') end
  return is_new
end

local function leave_lane(lane, place)
  if redis.call('ZREM', P .. 'turns:' .. lane, place) == 1 then count_bytes(place, '-') end
end

-- It names a job, since a worker of an earlier release takes the job that is named.
local function message_for(ref, lane)
  local id = string.match(ref, ':(.*)$') .. (lane == LARGE_RUN and '-run' or '')
  return cjson.encode({
    body = '[["' .. ref .. '"],{},{}]',
    ['content-type'] = 'application/json',
    ['content-encoding'] = 'utf-8',
    headers = {lang = 'py', task = '<task name>', id = id},
    properties = {delivery_tag = id, delivery_info = {exchange = '', routing_key = P .. 'queue:' .. lane}},
  })
end

local function call_slot(ref, lane, at_head)
  redis.call(at_head and 'RPUSH' or 'LPUSH', P .. 'queue:' .. lane, message_for(ref, lane))
end

-- The jobs for which a lane's list must hold a message.
local function depth(lane)
  return redis.call('ZCARD', P .. (lane == LARGE_RUN and 'turns:' or 'waiting:') .. lane)
end

local function drop_spare_messages(lane, ref)
  local list, LONGEST_SEARCH = P .. 'queue:' .. lane, 1000
  local length = redis.pcall('LLEN', list)
  local spare = type(length) == 'number' and length > 0 and length - depth(lane) or 0
  if spare > 0 and ref and length <= LONGEST_SEARCH then
    spare = spare - redis.call('LREM', list, 1, message_for(ref, lane))
  end
  if spare > 0 then redis.call('LTRIM', list, spare, -1) end
end

local function enqueue(ref, job, at_head)
  local waiting, lane = P .. 'waiting:' .. job.queue, lane_of(job)
  -- The sweep of an earlier release needs `waiting` in the order of the messages.
  local position = at_head and 0 or -1
  local neighbour = tonumber(redis.call('ZRANGE', waiting, position, position, 'WITHSCORES')[2])
  local score = tonumber(job.submitted)
  if neighbour then score = at_head and math.min(score, neighbour - 1) or math.max(score, neighbour + 1) end
  if lane ~= job.queue then call_slot(ref, lane, at_head) end
  call_slot(ref, job.queue, at_head)
  redis.call('ZADD', waiting, score, ref)
  enter_lane(lane, place_of(ref, job))
  redis.call('ZREM', LEASES, ref)
  redis.call('HSET', tenant_key(ref, 'job'), 'state', 'queued')
end

local function dequeue(ref, job)
  if redis.call('ZREM', P .. 'waiting:' .. job.queue, ref) == 0 then return end
  leave_lane(lane_of(job), place_of(ref, job))
  for _, lane in ipairs(lanes_of(job.queue)) do drop_spare_messages(lane, ref) end
end

-- The script of an earlier release knows no lanes. What it has enqueued is mostly at the end of `waiting`.
local function give_places(queue)
  local waiting, PAGE = P .. 'waiting:' .. queue, 50
  local missing, start = redis.call('ZCARD', waiting), 0
  for _, lane in ipairs(lanes_of(queue)) do missing = missing - redis.call('ZCARD', P .. 'turns:' .. lane) end
  while missing > 0 do
    local refs = redis.call('ZRANGE', waiting, start, start + math.min(missing + start, PAGE) - 1, 'REV')
    if #refs == 0 then return end
    for _, ref in ipairs(refs) do
      local job = read_job(ref)
      if not job then
        redis.call('ZREM', waiting, ref)
        redis.call('DEL', tenant_key(ref, 'payload'), tenant_key(ref, 'request'))
        missing, start = missing - 1, start - 1
      elseif enter_lane(lane_of(job), place_of(ref, job)) then
        if lane_of(job) ~= queue then call_slot(ref, lane_of(job)) end
        missing = missing - 1
      end
    end
    start = start + #refs
  end
end

-- Ends the flight that this job leads. Its followers go first in their tenant's line, to find the entry or take over.
local function release_followers(ref, job, shared_failure)
  if not job.flight or redis.call('LINDEX', job.flight, 0) ~= ref then return end
  local followers = redis.call('LRANGE', job.flight, 1, -1)
  redis.call('DEL', job.flight)
  for i = #followers, 1, -1 do
    local follower = read_job(followers[i])
    if follower and follower.state == 'parked' then
      if shared_failure then redis.call('HSET', tenant_key(followers[i], 'job'), 'failure', shared_failure) end
      enqueue(followers[i], follower, true)
    end
  end
end

-- Removes all that an open job holds. The caller writes its outcome.
local function close_job(ref, job, shared_failure)
  redis.call('DEL', tenant_key(ref, 'job'), tenant_key(ref, 'payload'))
  if redis.call('ZREM', LEASES, ref) == 0 then dequeue(ref, job) end
  redis.call('HINCRBY', STATE, 'queued_bytes', -job.bytes)
  release_followers(ref, job, shared_failure)
end
