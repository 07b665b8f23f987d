-- Tells how some flows stand, in a few bytes each. It renews nothing.
-- includes: entries, ranking
-- opt: flows (each with the id of its last job, or '')
-- Returns for each flow {the pointer's revision, its environment, whether its entry is missing and could be kept,
-- whether it names one, whether that job is open, the environment in which that job failed, whether its verdict may
-- pass}, with false for what is not there.
local standings = {}
for i, pair in ipairs(opt.flows) do
  local flow, job_id = pair[1], pair[2]
  local latest = as_pointer(read_text(tenant_key(flow, 'latest')) or '') or false
  local entry = latest and entry_named(flow, latest.event)
  local ending = decode(redis.pcall('LINDEX', tenant_key(flow, 'outcome', job_id), 0))
  standings[i] = {
    latest and latest.revision,
    latest and tostring(latest.event.environment),
    latest and (latest.event.status == 'failed' or entry and state.is_crowded ~= '1' and not has_entry(entry)) or false,
    latest and type(latest.event.flow_hash) == 'string',
    exists(tenant_key(flow, 'job', job_id)),
    ending and ending.status == 'failed' and tostring(ending.environment),
    latest and has_diagnostic(latest, may_pass) or false,
  }
end
return standings
