-- Single flight: the first job for a hash assembles it. The others give up their slots and are parked.
-- A parked job keeps a lease that nobody renews, so it comes back even if the flight is evicted.
-- opt: ref, token, entry (`<environment>:<hash>`), has_looked? (the job has found that the entry is no hit),
--      is_dry? (it makes a dry run, which no other kind of job is to wait for)
-- Returns 'follow', 'lead', or 'look' if there is an entry, and so no need of a flight.
local ref, key = opt.ref, tenant_key(opt.ref, 'job')
local flight = tenant_key(ref, 'flight', opt.entry .. (opt.is_dry and ':dry' or ''))
local FLIGHT_TTL = 3600
if not opt.has_looked and exists(tenant_key(ref, 'entry', opt.entry)) then return 'look' end
local job = redis.call('HMGET', key, 'token', 'state')
if job[1] ~= opt.token or job[2] ~= 'running' then return 'follow' end

local leader = redis.call('LINDEX', flight, 0)
local leading = leader and leader ~= ref and read_job(leader)
if leading and leading.state == 'running' then
  redis.call('RPUSH', flight, ref)
  redis.call('HSET', key, 'state', 'parked')
  redis.call('HINCRBY', key, 'attempts', -1)
  return 'follow'
end

if leader then redis.call('LSET', flight, 0, ref) else redis.call('RPUSH', flight, ref) end
redis.call('EXPIRE', flight, FLIGHT_TTL)
redis.call('HSET', key, 'flight', flight)
return 'lead'
