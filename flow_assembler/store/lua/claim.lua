-- Takes the lease of the job whose turn it is in a lane. Tenants follow each other in a ring, but one that holds fewer
-- of the lane's slots goes ahead, since slow jobs would otherwise come to hold them all.
-- includes: queues
-- opt: lane, token, lease_seconds, worker?
-- Returns {ref, record, microseconds waited, is superseded, a small payload}, or nothing if no job waits.
local function place_after(lane, tenant)
  local key = P .. 'turns:' .. lane
  return tenant and redis.call('ZRANGE', key, '(' .. tenant .. ';', '+', 'BYLEX', 'LIMIT', 0, 1)[1]
    or redis.call('ZRANGE', key, 0, 0)[1]
end

local function count_running(lane, leases, tenant)
  local count, start = 0, tenant .. ':'
  for _, ref in ipairs(leases) do
    local job = ref:sub(1, #start) == start and read_job(ref)
    if job and job.state == 'running' and lane_of(job) == lane then count = count + 1 end
  end
  return count
end

local function next_place(lane)
  local last = state['turn:' .. lane]
  local first = place_after(lane, last and tenant_of(last))
  if not first or place_after(lane, tenant_of(first)) == first then return first end
  -- Running jobs renew their leases and parked ones do not, so the former come first.
  local leases = redis.call('ZRANGE', LEASES, 0, 499, 'REV')
  local place, best, fewest = first, nil, math.huge
  repeat
    local running = count_running(lane, leases, tenant_of(place))
    if running < fewest then best, fewest = place, running end
    place = fewest > 0 and place_after(lane, tenant_of(place))
  until not place or place == first
  return best
end

local function take_next()
  local lane = opt.lane == 'large' and not exists(P .. 'turns:large') and LARGE_RUN or opt.lane
  local place = next_place(lane)
  if not place then return nil end
  local ref = ref_at(place)
  local job = read_job(ref)
  if not job then  -- Its record was deleted behind our back.
    redis.call('ZREM', P .. 'turns:' .. lane, place)
    redis.call('ZREM', waiting_key(lane == LARGE_RUN and 'large' or lane), ref)
    redis.call('UNLINK', tenant_key(ref, 'payload'), tenant_key(ref, 'request'))
    return take_next()
  end
  dequeue(ref, job)
  if exists(P .. 'turns:' .. lane) then
    redis.call('HSET', STATE, 'turn:' .. lane, place)
  else
    redis.call('HDEL', STATE, 'turn:' .. lane)
  end
  redis.call('HSET', tenant_key(ref, 'job'), 'state', 'running', 'token', opt.token, 'worker', opt.worker or '',
             'started', digits(now), 'attempts', (job.attempts or 0) + 1)
  return ref
end

-- With a receipt, this is a repeat of a call whose reply was lost.
local receipt = P .. 'claim:' .. opt.token
local ref = read_text(receipt) or take_next()
local record = ref and redis.call('HGETALL', tenant_key(ref, 'job')) or {}
local job = as_table(record)
if job.token ~= opt.token or job.state ~= 'running' then return false end
redis.call('SET', receipt, ref, 'EX', math.ceil(opt.lease_seconds))
redis.call('ZADD', LEASES, after(opt.lease_seconds), ref)

local newest = job.flow and job.reason == 'save' and read_text(tenant_key(ref, 'newest', job.flow))
local is_superseded = newest and newest > job.rank and newest:sub(20) > job.rank:sub(20)
  or (job.dropped and not is_urgent(job))
local payload = not is_superseded and tonumber(job.bytes) <= SMALL_BYTES and read_text(tenant_key(ref, 'payload'))
return {ref, record, now - job.submitted, is_superseded and 1 or 0, payload}
