-- Removes keys of one tenant, each with what goes with its kind.
-- includes: ending, failures, flows, records
-- opt: tenant (as in keys), diagnostics (JSON, for a cancelled job), only_unheld? (leaves the entries that are kept)
-- ARGV from 2 on: `<kind>:<name>` for each key
-- Returns how many there were.

-- Nothing of a tenant is to come back, so even a job that runs ends now.
local function drop_job(ref)
  local job = read_job(ref)
  if job and is_urgent(job) then
    end_without_verdict(ref, job, 'failed', opt.diagnostics)
  elseif job then
    supersede(ref, job)
  end
  for reader in pairs(readers_of(ref)) do remove_reader(ref, reader, true) end
  forget_failure(ref)
end

local GO_WITH_THEIR_JOB, removed = {payload = true, flight = true, jobs = true, request = true}, 0
for i = 2, #ARGV do
  local kind, rest = string.match(ARGV[i], '^([^:]*):?(.*)$')
  local name = opt.tenant .. ':' .. rest
  local key = tenant_key(name, kind)
  local existed = exists(key)
  if kind == 'job' or kind == 'failed' or kind == 'readers' then
    drop_job(name)
  elseif kind == 'latest' or kind == 'drafts' then
    forget_flow(name)
  elseif kind == 'entry' then
    drop_records_of(name)
    if not (opt.only_unheld and redis.call('TTL', key) == -1) then remove_entry(name) end
  elseif not GO_WITH_THEIR_JOB[kind] or redis.call('TTL', key) > 0 and kind == 'request' then
    redis.call('UNLINK', key)
  end
  if existed and not exists(key) then removed = removed + 1 end
end
return removed
