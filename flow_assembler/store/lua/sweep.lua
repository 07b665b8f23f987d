-- Enqueues again what a dead worker held and what the broker lost. Any worker may run this at any time.
-- includes: ending
-- opt: grace_seconds, most_attempts, diagnostics (JSON, for a job that no worker could end in so many)
-- Returns the refs that were enqueued again.
local BATCH, again = 1000, {}

-- A message that is missing is usually on its way to a slot. Only those that are missing for a while are replaced.
local function replace_lost_messages(lane)
  local list, waiting, field = P .. 'queue:' .. lane, waiting_key(lane), 'short:' .. lane
  if type(redis.pcall('LLEN', list)) ~= 'number' then redis.call('DEL', list) end
  local missing = redis.call('ZCARD', waiting) - redis.call('LLEN', list)
  if missing <= 0 then return state[field] and redis.call('HDEL', STATE, field) end

  local front = redis.call('ZRANGE', waiting, 0, 0)[1] .. (state['turn:' .. lane] or '')
  local since, fewest, first_front = string.match(state[field] or '', '^(%d+) (%d+) (.*)$')
  since, missing = tonumber(since) or now, math.min(missing, tonumber(fewest) or missing)
  if now - since < opt.grace_seconds * 1e6 then
    return redis.call('HSET', STATE, field, table.concat({digits(since), missing, first_front or front}, ' '))
  end
  if missing <= BATCH then redis.call('HDEL', STATE, field) end
  for _, ref in ipairs(redis.call('ZRANGE', waiting, 0, math.min(missing, BATCH) - 1)) do
    call_slot(lane == LARGE_RUN and ref_at(ref) or ref, lane)
    -- If the lane has moved meanwhile, other messages may have been on their way each time, and none was lost.
    if lane ~= LARGE_RUN and front == first_front then table.insert(again, ref) end
  end
end

local open_jobs = redis.call('ZCARD', LEASES)
for _, queue in ipairs(QUEUES) do
  open_jobs = open_jobs + redis.call('ZCARD', waiting_key(queue))
  for _, lane in ipairs(lanes_of(queue)) do
    drop_surplus_messages(lane)
    replace_lost_messages(lane)
  end
end

for _, ref in ipairs(redis.call('ZRANGE', LEASES, '-inf', now, 'BYSCORE', 'LIMIT', 0, BATCH)) do
  local job = read_job(ref)
  if not job then
    redis.call('ZREM', LEASES, ref)
    redis.call('UNLINK', tenant_key(ref, 'payload'), tenant_key(ref, 'request'))
  elseif tonumber(job.attempts or 0) >= opt.most_attempts then
    end_without_verdict(ref, job, 'failed', opt.diagnostics)
  else
    release_followers(ref, job)
    if job.state ~= 'queued' then enqueue(ref, job) end  -- Its leader may have released it just now.
    if job.state == 'running' then table.insert(again, ref) end
  end
end

-- The counts drift only if keys were deleted or evicted behind our back.
if open_jobs == 0 and (state.queued_bytes or '0') ~= '0' then
  redis.call('HSET', STATE, 'queued_bytes', 0)
  redis.call('DEL', TENANT_BYTES)
end
return again
