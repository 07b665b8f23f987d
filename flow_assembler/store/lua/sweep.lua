-- Enqueues again what a dead worker held and what the broker lost. Any worker may run this at any time.
-- opt: grace_seconds
-- Returns the refs that were enqueued again.
local BATCH = 1000

local function is_damaged(key, wanted)
  local found = redis.call('TYPE', key).ok
  return found ~= wanted and found ~= 'none'
end

local function ref_in(message)
  local is_ours, ref = pcall(function() return cjson.decode(cjson.decode(message).body)[1][1] end)
  return is_ours and tostring(ref) or ''
end

-- A waiting job that is ahead of the queue's first message has left the queue. Usually a worker is about to claim
-- it, so it gets a short lease, which the claim replaces.
local open_jobs = 0
for _, name in ipairs(QUEUES) do
  local queue, waiting = P .. 'queue:' .. name, P .. 'waiting:' .. name
  if is_damaged(queue, 'list') then redis.call('DEL', queue) end
  local first = redis.call('LINDEX', queue, -1)
  local score = first and redis.call('ZSCORE', waiting, ref_in(first))
  if score or not first then
    for _, ref in ipairs(redis.call('ZRANGE', waiting, '-inf', score and '(' .. score or '+inf', 'BYSCORE',
                                    'LIMIT', 0, BATCH)) do
      redis.call('ZREM', waiting, ref)
      redis.call('ZADD', LEASES, after(opt.grace_seconds), ref)
    end
  end
  open_jobs = open_jobs + redis.call('ZCARD', waiting)
end

local again = {}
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

-- The count drifts only if records were deleted or evicted behind our back.
if open_jobs + #expired + redis.call('ZCARD', LEASES) == 0 and (redis.call('HGET', STATE, 'queued_bytes') or '0') ~= '0' then
  redis.call('HSET', STATE, 'queued_bytes', 0)
end
return again
