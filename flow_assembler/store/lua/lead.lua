-- Single flight: the first job for a hash assembles it. The others give up their slots and are parked.
-- A parked job keeps a lease that nobody renews, so it comes back even if the flight is evicted.
-- opt: ref, token, flight, entry
-- Returns 'follow', 'lead', or 'look' if it leads and an entry has appeared since it missed.
local ref, key = opt.ref, tenant_key(opt.ref, 'job')
local FLIGHT_TTL = 3600
local job = read_job(ref)
if not job or job.token ~= opt.token or job.state ~= 'running' then return 'follow' end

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
return redis.call('EXISTS', opt.entry) == 1 and 'look' or 'lead'
