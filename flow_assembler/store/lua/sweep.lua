-- Enqueues again what a dead worker held and what the broker lost. Any worker may run this at any time.
-- opt: grace_seconds
-- Returns the refs that were enqueued again.
local BATCH = 1000
local state, again = as_table(redis.call('HGETALL', STATE)), {}

local function is_damaged(key, wanted)
  local found = redis.call('TYPE', key).ok
  return found ~= wanted and found ~= 'none'
end

-- A message that is missing is usually on its way to a slot. Only those that are missing for a while are replaced.
local function replace_lost_messages(lane, jobs)
  local list, field = P .. 'queue:' .. lane, 'short:' .. lane
  if is_damaged(list, 'list') then redis.call('DEL', list) end
  local missing = jobs > 0 and jobs - redis.call('LLEN', list) or 0
  if missing <= 0 then return state[field] and redis.call('HDEL', STATE, field) end

  local source = P .. (lane == LARGE_RUN and 'turns:' or 'waiting:') .. lane
  local front = redis.call('ZRANGE', source, 0, 0)[1] .. (state['turn:' .. lane] or '')
  local since, fewest, first_front = string.match(state[field] or '', '^(%d+) (%d+) (.*)$')
  since, missing = tonumber(since) or now, math.min(missing, tonumber(fewest) or missing)
  if now - since < opt.grace_seconds * 1e6 then
    return redis.call('HSET', STATE, field, string.format('%.0f %d %s', since, missing, first_front or front))
  end
  if missing <= BATCH then redis.call('HDEL', STATE, field) end
  for _, ref in ipairs(redis.call('ZRANGE', source, 0, math.min(missing, BATCH) - 1)) do
    call_slot(lane == LARGE_RUN and ref_at(ref) or ref, lane)
    -- If the lane has moved meanwhile, other messages may have been on their way each time, and none was lost.
    if lane ~= LARGE_RUN and front == first_front then table.insert(again, ref) end
  end
end

local open_jobs = 0
for _, queue in ipairs(QUEUES) do
  local jobs = depth(queue)
  if jobs > 0 and not is_damaged(P .. 'queue:' .. LARGE_RUN, 'list') then give_places(queue) end
  for _, lane in ipairs(lanes_of(queue)) do
    -- What a worker of an earlier release has left.
    for _, place in ipairs(jobs == 0 and redis.call('ZRANGE', P .. 'turns:' .. lane, 0, BATCH) or {}) do
      leave_lane(lane, place)
    end
    if jobs == 0 and state['turn:' .. lane] then redis.call('HDEL', STATE, 'turn:' .. lane) end
    drop_spare_messages(lane)
    replace_lost_messages(lane, jobs > 0 and depth(lane) or 0)
  end
  open_jobs = open_jobs + jobs
end

local expired = redis.call('ZRANGE', LEASES, '-inf', now, 'BYSCORE', 'LIMIT', 0, BATCH)
for i = #expired, 1, -1 do
  local ref = expired[i]
  local job = read_job(ref)
  if job then
    release_followers(ref, job)
    enqueue(ref, job, true)
    if job.state ~= 'parked' then table.insert(again, ref) end
  else
    redis.call('ZREM', LEASES, ref)
    redis.call('DEL', tenant_key(ref, 'payload'), tenant_key(ref, 'request'))
  end
end

-- The counts drift only if keys were deleted or evicted behind our back.
if open_jobs + #expired + redis.call('ZCARD', LEASES) == 0 and (state.queued_bytes or '0') ~= '0' then
  redis.call('HSET', STATE, 'queued_bytes', 0)
  redis.call('DEL', WAITING_BYTES)
end
return again
