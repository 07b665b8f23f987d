-- Single flight: the first job for a hash assembles it. The others give up their slots and are parked.
-- A parked job keeps a lease that nobody renews, so it comes back even if the flight is evicted.
-- opt: ref, token, flight, entry? (its key, unless the job has found that it cannot be read)
-- Returns 'follow', 'lead', or 'look' if there is an entry, and so no need of a flight.
local ref, key = opt.ref, tenant_key(opt.ref, 'job')
local FLIGHT_TTL = 3600
if opt.entry and redis.call('EXISTS', opt.entry) == 1 then return 'look' end
local job = redis.call('HMGET', key, 'token', 'state')
if job[1] ~= opt.token or job[2] ~= 'running' then return 'follow' end

local leader = redis.call('LINDEX', opt.flight, 0)
local leading = leader and leader ~= ref and read_job(leader)
if leading and leading.state == 'running' then
  redis.call('RPUSH', opt.flight, ref)
  redis.call('HSET', key, 'state', 'parked')
  redis.call('HINCRBY', key, 'attempts', -1)
  return 'follow'
end

if leader then redis.call('LSET', opt.flight, 0, ref) else redis.call('RPUSH', opt.flight, ref) end
redis.call('EXPIRE', opt.flight, FLIGHT_TTL)
redis.call('HSET', key, 'flight', opt.flight)
return 'lead'
