-- Ends an open job as `failed`, with an event and its notification. A slot that has the job learns of it from
-- renew.lua, and finish.lua then finds no record.
-- opt: ref, token, diagnostics (JSON)
-- Returns 'cancelled', 'ended' if it had ended already, or nothing for an unknown job.
local ref, receipt, RECEIPT_TTL = opt.ref, P .. 'claim:' .. opt.token, 60
local job = read_job(ref)
if not job then
  if read_text(receipt) then return 'cancelled' end -- The reply was lost.
  return redis.call('EXISTS', tenant_key(ref, 'outcome')) == 1 and 'ended'
end

-- This goes first: it is the one write that a key of the wrong type could stop.
local event = event_without_verdict(ref, job, 'failed', opt.diagnostics)
redis.call('XADD', stream_key('failed'), '*', 'event', event)
end_without_verdict(ref, job, 'failed', opt.diagnostics)
redis.call('SET', receipt, ref, 'EX', RECEIPT_TTL)

if job.notify_queue then
  if job.has_request then hold_request(ref, 'notify') end
  local route = {exchange = '', routing_key = job.notify_routing_key or job.notify_queue}
  redis.pcall('LPUSH', job.notify_queue, cjson.encode({
    body = '[[' .. event .. '],{},{}]',
    ['content-type'] = 'application/json',
    ['content-encoding'] = 'utf-8',
    headers = {lang = 'py', task = job.notify_task or '', id = opt.token, root_id = opt.token, retries = 0},
    properties = {correlation_id = opt.token, delivery_tag = opt.token, delivery_mode = 2, priority = 0,
                  delivery_info = route},
  }))
end
return 'cancelled'
