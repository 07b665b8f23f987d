-- Takes the lease of the job whose turn it is in the lane, or with no lane, of the job that is named.
-- opt: ref (from the message), lane?, token, lease_seconds, worker?
-- Returns {record, microseconds waited, is superseded, ref, a small payload}, or nothing if no job waits.
local ref = opt.ref
local job = read_job(ref)
local receipt = P .. 'claim:' .. opt.token

local function is_ours()
  return job and job.token == opt.token and job.state == 'running'
end

-- With our own token on a job, this is a repeat of a call whose reply was lost.
local claimed = not is_ours() and read_text(receipt)
if claimed then
  ref, job = claimed, read_job(claimed)
  if not is_ours() then return false end
elseif not is_ours() then
  if opt.lane then ref, job = next_in_turn(opt.lane) end
  if not job or job.state ~= 'queued' then return false end
  dequeue(ref, job)
  local key = tenant_key(ref, 'job')
  redis.call('HSET', key, 'state', 'running', 'token', opt.token, 'worker', opt.worker or '',
             'started', string.format('%.0f', now), 'attempts', (job.attempts or 0) + 1)
  if ref ~= opt.ref then redis.call('SET', receipt, ref, 'EX', math.ceil(opt.lease_seconds)) end
end
redis.call('ZADD', LEASES, after(opt.lease_seconds), ref)

local newest = job.flow and job.reason == 'save' and read_text(tenant_key(ref, 'newest', job.flow))
local is_superseded = newest and newest > job.rank and string.sub(newest, 20) > string.sub(job.rank, 20)
  or (not is_urgent(job) and job.dropped)
-- Lua copies what it reads, which for a large payload costs more than a round trip.
local payload = not is_superseded and tonumber(job.bytes) <= 128 * 1024 and read_text(tenant_key(ref, 'payload'))
return {redis.call('HGETALL', tenant_key(ref, 'job')), now - job.submitted, is_superseded and 1 or 0, ref, payload or false}
