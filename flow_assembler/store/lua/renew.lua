-- Extends a lease, unless the job has ended or has been given to another.
-- opt: ref, token, lease_seconds
local job = read_job(opt.ref)
if job and job.state == 'running' and job.token == opt.token then
  redis.call('ZADD', LEASES, after(opt.lease_seconds), opt.ref)
end
