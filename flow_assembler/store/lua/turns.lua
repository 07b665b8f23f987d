-- Whose turn it is in a lane. Tenants follow each other in a ring, but one that holds fewer of the lane's slots goes
-- ahead, since slow jobs would otherwise come to hold them all.
local function place_after(lane, tenant)
  local key = P .. 'turns:' .. lane
  return tenant and redis.call('ZRANGE', key, '(' .. tenant .. ';', '+', 'BYLEX', 'LIMIT', 0, 1)[1]
    or redis.call('ZRANGE', key, 0, 0)[1]
end

local function count_running(lane, leases, tenant)
  local count, start = 0, tenant .. ':'
  for _, ref in ipairs(leases) do
    if ref:sub(1, #start) == start then
      local fields = redis.call('HMGET', tenant_key(ref, 'job'), 'state', 'queue', 'reason', 'urgent')
      local job = {queue = fields[2], reason = fields[3], urgent = fields[4]}
      if fields[1] == 'running' and lane_of(job) == lane then count = count + 1 end
    end
  end
  return count
end

local function next_place(lane)
  local last = redis.call('HGET', STATE, 'turn:' .. lane)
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

-- Returns a ref and its record, or nothing.
local function next_in_turn(called)
  local queue, has_purged = called == LARGE_RUN and 'large' or called, false
  give_places(queue)
  while true do
    local lane = called == 'large' and redis.call('EXISTS', P .. 'turns:large') == 0 and LARGE_RUN or called
    local place = next_place(lane)
    -- Stale places hide as many jobs that have none yet.
    if not place and has_purged then return next_in_turn(called) end
    if not place then return nil end
    local ref, waiting = ref_at(place), P .. 'waiting:' .. queue
    local job = read_job(ref)
    if job and redis.call('ZSCORE', waiting, ref) then
      if redis.call('ZCARD', P .. 'turns:' .. lane) > 1 then
        redis.call('HSET', STATE, 'turn:' .. lane, place)
      else
        redis.call('HDEL', STATE, 'turn:' .. lane)
      end
      return ref, job
    end
    -- A worker of an earlier release has taken it, or its record was deleted.
    has_purged = true
    leave_lane(lane, place)
    redis.call('ZREM', waiting, ref)
    if not job then redis.call('DEL', tenant_key(ref, 'payload')) end
  end
end
