-- Takes from one job whatever it still holds of a flow or a tenant that is being dropped.
-- includes: ending, failures

-- Somebody waits for an urgent job, and a running job is a worker's. So those are only marked: they end as usual, but
-- move no pointer, and store nothing that their event does not need. A run keeps what somebody will read.
-- Returns 1 if the job was open or had failed, and else 0.
local function drop_job_of_flow(ref)
  local job = read_job(ref)
  if job and (is_urgent(job) or job.state == 'running') then
    redis.call('HSET', tenant_key(ref, 'job'), 'dropped', 1)
  elseif job then
    supersede(ref, job)
  end
  for reader in pairs(readers_of(ref)) do
    local stream, id = event_in(reader)
    if stream and not is_owed_to_any(stream, id) then remove_reader(ref, reader, true) end
  end
  return job and 1 or forget_failure(ref)
end

-- Nothing of a tenant is to come back, so even a job that runs ends now.
local function drop_job_of_tenant(ref, diagnostics)
  local job = read_job(ref)
  if job and is_urgent(job) then
    end_without_verdict(ref, job, 'failed', diagnostics)
  elseif job then
    supersede(ref, job)
  end
  for reader in pairs(readers_of(ref)) do remove_reader(ref, reader, true) end
  forget_failure(ref)
end
