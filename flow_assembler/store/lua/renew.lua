-- Extends a lease, unless the job has ended or has been given to another.
-- opt: ref, token, lease_seconds
-- Returns whether the work is still of use: a job that is back in its queue still takes this slot's verdict.
local job = read_job(opt.ref)
if not job or job.token ~= opt.token then return 0 end
if job.state == 'running' then redis.call('ZADD', LEASES, after(opt.lease_seconds), opt.ref) end
return 1
