-- Tells how some flows stand, in a few bytes each. It renews nothing.
-- includes: entries, ranking
-- opt: flows (each with the id of its last job, or '')
-- Returns for each flow the JSON of a `Standing`, which submissions.py describes.
local standings = {}
for i, pair in ipairs(opt.flows) do
  local flow, job_id = pair[1], pair[2]
  local standing = {has_open_job = exists(tenant_key(flow, 'job', job_id))}
  local ending = decode(redis.pcall('LINDEX', tenant_key(flow, 'outcome', job_id), 0))
  if ending and ending.status == 'failed' then standing.failed_in = tostring(ending.environment) end
  local latest = as_pointer(read_text(tenant_key(flow, 'latest')) or '')
  if latest then
    local event, entry = latest.event, entry_named(flow, latest.event)
    standing.revision, standing.environment = latest.revision, tostring(event.environment)
    standing.lacks_entry = event.status == 'failed' or entry and state.is_crowded ~= '1' and not has_entry(entry)
    standing.was_read, standing.may_pass = type(event.flow_hash) == 'string', has_diagnostic(latest, may_pass)
  end
  standings[i] = cjson.encode(standing)
end
return standings
