-- Ends a flow's waiting saves and warm-ups. Somebody waits for a run, and a running job is a worker's, so those are
-- only marked: they end as usual, but move no pointer, and store nothing that their event does not need.
local function drop_jobs(flow)
  local tenant, name = string.match(flow, '^([^:]*):(.*)$')
  local refs, found = {}, 0
  for _, ref in ipairs(redis.call('ZRANGE', LEASES, 0, -1)) do
    if tenant_of(ref) == tenant then table.insert(refs, ref) end
  end
  for _, queue in ipairs(QUEUES) do
    give_places(queue)
    for _, lane in ipairs(lanes_of(queue)) do
      for _, place in ipairs(places(lane, tenant, -1)) do table.insert(refs, ref_at(place)) end
    end
  end
  for _, ref in ipairs(refs) do
    local job = redis.call('HGET', tenant_key(ref, 'job'), 'flow') == name and read_job(ref)
    if job and not is_urgent(job) and job.state ~= 'running' then
      supersede(ref, job)
    elseif job then
      redis.call('HSET', tenant_key(ref, 'job'), 'dropped', 1)
    end
    found = found + (job and 1 or 0)
  end
  return found + forget_failures_of(tenant, name)
end
