-- Ends an open job as `failed`, with an event and its notification. A slot that has the job learns of it from
-- renew.lua, and finish.lua then finds no record.
-- includes: ending
-- opt: ref, token, diagnostics (JSON)
-- Returns 'cancelled', 'ended' if it had ended already, or nothing for an unknown job.
local ref, receipt, RECEIPT_TTL = opt.ref, P .. 'claim:' .. opt.token, 60
local job = read_job(ref)
if not job then
  if read_text(receipt) then return 'cancelled' end  -- The reply was lost.
  return exists(tenant_key(ref, 'outcome')) and 'ended'
end
end_without_verdict(ref, job, 'failed', opt.diagnostics)
redis.call('SET', receipt, ref, 'EX', RECEIPT_TTL)
return 'cancelled'
