-- Removes keys of one tenant, each with the records that go with its kind.
-- includes: dropping, flows
-- opt: tenant (as in keys), diagnostics (JSON, for a cancelled job), only_unheld? (leaves the entries that are kept)
-- ARGV from 2 on: `<kind>:<name>` for each key
-- Returns how many there were.
local GO_WITH_THEIR_JOB, removed = {payload = true, flight = true, jobs = true, request = true}, 0
for i = 2, #ARGV do
  local kind, rest = string.match(ARGV[i], '^([^:]*):?(.*)$')
  local name = opt.tenant .. ':' .. rest
  local key = tenant_key(name, kind)
  local existed = exists(key)
  if kind == 'job' or kind == 'failed' or kind == 'readers' then
    drop_job_of_tenant(name, opt.diagnostics)
  elseif kind == 'latest' or kind == 'drafts' then
    forget_flow(name)
  elseif kind == 'entry' then
    if not (opt.only_unheld and redis.call('TTL', key) == -1) then remove_entry(name) end
  elseif not GO_WITH_THEIR_JOB[kind] or redis.call('TTL', key) > 0 and kind == 'request' then
    redis.call('UNLINK', key)
  end
  if existed and not exists(key) then removed = removed + 1 end
end
return removed
