-- An open job is in one `waiting` set or in `leases`. A queue's list holds one Celery message for each waiting job, so
-- its length is the queue's depth. But a message only calls a slot, which then gets the job whose turn it is.
--
-- Jobs wait for their turn in lanes. Each queue is a lane, and the urgent jobs of `large` have one more, with a second
-- message each, so that a worker can listen for them alone.
-- includes: celery
local QUEUES, LARGE_RUN = {'run', 'save', 'large', 'warmup'}, 'large-run'

local function lane_of(job)
  return job.queue == 'large' and is_urgent(job) and LARGE_RUN or job.queue
end

local function lanes_of(queue)
  return queue == 'large' and {queue, LARGE_RUN} or {queue}
end

-- A lane is sorted as text, so each tenant's places lie together, the oldest first.
local function place_of(ref, job)
  return tenant_of(ref) .. ':' .. job.submitted .. ':' .. job.bytes .. string.match(ref, ':.*$')
end

local function ref_at(place)
  return (string.gsub(place, ':%d+:%d+:', ':', 1))
end

-- The set of the jobs for which a lane's list must hold a message.
local function waiting_key(lane)
  return P .. (lane == LARGE_RUN and 'turns:' or 'waiting:') .. lane
end

local function call_slot(ref, lane)
  local list = P .. 'queue:' .. lane
  local id = table.concat({string.match(ref, ':(.*)$'), lane, digits(now)}, '-')
  redis.call('LPUSH', list, celery_message('flow_assembler.assemble', id, list, '[[],{},{}]'))
end

local function drop_surplus_messages(lane)
  local list = P .. 'queue:' .. lane
  local length = redis.pcall('LLEN', list)
  local surplus = type(length) == 'number' and length - redis.call('ZCARD', waiting_key(lane)) or 0
  if surplus > 0 then redis.call('LTRIM', list, surplus, -1) end
end

-- A job that comes back has its old place again.
local function enqueue(ref, job)
  local lane = lane_of(job)
  if lane ~= job.queue then call_slot(ref, lane) end
  call_slot(ref, job.queue)
  redis.call('ZADD', waiting_key(job.queue), job.submitted, ref)
  redis.call('ZADD', P .. 'turns:' .. lane, 0, place_of(ref, job))
  redis.call('ZREM', LEASES, ref)
  redis.call('HSET', tenant_key(ref, 'job'), 'state', 'queued')
end

local function dequeue(ref, job)
  redis.call('ZREM', waiting_key(job.queue), ref)
  redis.call('ZREM', P .. 'turns:' .. lane_of(job), place_of(ref, job))
  for _, lane in ipairs(lanes_of(job.queue)) do drop_surplus_messages(lane) end
end

-- Ends the flight that this job leads. Its followers return to their places, to find the entry or take over.
local function release_followers(ref, job, shared_failure)
  if not job.flight or redis.call('LINDEX', job.flight, 0) ~= ref then return end
  for _, other in ipairs(redis.call('LRANGE', job.flight, 1, -1)) do
    local follower = read_job(other)
    if follower and follower.state == 'parked' then
      if shared_failure then redis.call('HSET', tenant_key(other, 'job'), 'failure', shared_failure) end
      enqueue(other, follower)
    end
  end
  redis.call('DEL', job.flight)
end
