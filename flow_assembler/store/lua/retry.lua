-- Submits a failed job's payload as a new job.
-- includes: accepting, failures
-- opt: ref (the new job's), failed (the old job's ref)
-- Returns what submit.lua does, or {'not-kept', 'open' or the job's event or nothing}, or {'request-lost'}.
local ref, failed = opt.ref, as_table(redis.call('HGETALL', tenant_key(opt.failed, 'failed')))
if read_job(ref) or exists(tenant_key(ref, 'outcome')) then return {'accepted'} end  -- The reply was lost.
if not (failed.queue and exists(tenant_key(opt.failed, 'failed-flow'))) then
  return {'not-kept', read_job(opt.failed) and 'open' or redis.call('LINDEX', tenant_key(opt.failed, 'outcome'), 0)}
end
if failed.has_request and redis.call('COPY', tenant_key(opt.failed, 'request'), tenant_key(ref, 'request')) == 0 then
  return {'request-lost'}
end
redis.call('COPY', tenant_key(opt.failed, 'failed-flow'), tenant_key(ref, 'payload'))

-- It keeps its revision and its rank, so that it cannot take the pointer from a later save.
local job = {
  reason = failed.reason,
  urgent = failed.urgent,
  queue = failed.queue,
  flow_id = failed.flow_id,
  revision = failed.revision,
  rank = failed.rank,
  notify_task = failed.notify_task,
  notify_queue = failed.notify_queue,
  notify_routing_key = failed.notify_routing_key,
}
local reply = accept(ref, job, failed.known_hash)
if reply[1] == 'accepted' then forget_failure(opt.failed) end
return reply
