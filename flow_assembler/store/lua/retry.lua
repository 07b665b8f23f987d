-- Submits a failed job's payload as a new job. This is followed by submit.lua, whose options it fills in.
-- opt: ref (the new job's), failed (the old job's ref), explain
-- Returns what submit.lua does, or {'not-kept', 'open' or the job's event or nothing}, or {'request-lost'}.
local failed = as_table(redis.call('HGETALL', tenant_key(opt.failed, 'failed')))
if read_job(opt.ref) or redis.call('EXISTS', tenant_key(opt.ref, 'outcome')) == 1 then return {'accepted'} end
if not failed.queue or redis.call('EXISTS', tenant_key(opt.failed, 'failed-flow')) == 0 then
  return {'not-kept', read_job(opt.failed) and 'open' or redis.call('LINDEX', tenant_key(opt.failed, 'outcome'), 0)}
end
if failed.has_request then
  if redis.call('COPY', tenant_key(opt.failed, 'request'), tenant_key(opt.ref, 'request')) == 0 then
    return {'request-lost'}
  end
end
redis.call('COPY', tenant_key(opt.failed, 'failed-flow'), tenant_key(opt.ref, 'payload'))

-- It keeps its revision and its rank, so that it cannot take the pointer from a later save.
opt.retried_rank = failed.rank
opt.reason, opt.flow_id, opt.revision = failed.reason, failed.flow_id, failed.revision
opt.urgent = failed.urgent
opt.large, opt.by_id = failed.queue == 'large', failed.known_hash ~= nil
opt.notify_task, opt.notify_queue = failed.notify_task, failed.notify_routing_key or failed.notify_queue
opt.notify_keyprefix = failed.notify_queue and failed.notify_queue:sub(1, -#opt.notify_queue - 1)
function opt.on_accepted()
  forget_failure(opt.failed .. ':' .. failed.bytes)
end
