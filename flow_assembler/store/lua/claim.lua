-- Takes a job's lease and returns its record, or nothing if it has ended or another holds it.
-- opt: ref, token, lease_seconds
local ref, key = opt.ref, tenant_key(opt.ref, 'job')
local job = read_job(ref)
if not job then
  for _, queue in ipairs(QUEUES) do redis.call('ZREM', P .. 'waiting:' .. queue, ref) end
  return false
end

-- With our own token on it, this is a repeat of a call whose reply was lost.
if job.token ~= opt.token or job.state ~= 'running' then
  if job.state ~= 'queued' then return false end
  redis.call('ZREM', P .. 'waiting:' .. job.queue, ref)
  redis.call('HSET', key, 'state', 'running', 'token', opt.token)
  redis.call('HINCRBY', key, 'attempts', 1)
end
redis.call('ZADD', LEASES, after(opt.lease_seconds), ref)

local newest = job.flow and job.reason == 'save' and read_text(tenant_key(ref, 'newest', job.flow))
local is_superseded = newest and newest > job.rank and string.sub(newest, 20) > string.sub(job.rank, 20)
  or (job.reason ~= 'run' and was_dropped(ref, job))
return {redis.call('HGETALL', key), now - job.submitted, is_superseded and 1 or 0}
