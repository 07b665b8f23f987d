-- Ends a job: event, cache entry, outcome, pointer and notification at once. Only the first call finds the
-- record, so a job that ran twice publishes once.
-- opt: ref, token, stream?, stream_length, outcome_ttl, retry_ttl, fault_ttl, those of kept.lives, shared_failure?,
--      entry? (`<environment>:<hash>`, if the event names one), is_hit?, may_pass?, instances? (see flows.lua),
--      left_out? (the length of each source that is not among the values, by its key)
-- ARGV: 2 the event, 3 the Celery message for `notify`, then keys and values to cache
-- Returns 'ended', 'not-notified', 'gone', 'again', or 'lacking' if it needs a source that was left out.
-- A '!' at the end asks the caller to run tidy.lua.
local ref, event = opt.ref, ARGV[2]
local job = read_job(ref)
if not job or job.token ~= opt.token then return 'gone' end
-- A verdict is good however late it comes. A failure may only be due to whatever cost the worker its lease.
local has_failed = opt.shared_failure ~= nil
if has_failed and job.state ~= 'running' then return 'gone' end

for key, length in pairs(opt.left_out or {}) do
  if length_of(key) ~= length then return 'lacking' end
end

local entry = opt.entry and tenant_of(ref) .. ':' .. opt.entry
local ended = {entry = entry, record = entry and load_record('entry', entry), is_new = not opt.is_hit,
               may_pass = opt.may_pass}
-- The entry that the job found may have been evicted since, and no pointer or run is to name a graph that is gone.
local is_kept = ended.record and ended.record.bytes and redis.call('EXISTS', tenant_key(entry, 'entry')) == 1
if entry and opt.is_hit and (job.flow or job.reason == 'run') and not (is_kept or is_whole(entry)) then
  if job.state == 'running' then
    release_followers(ref, job)
    redis.call('HINCRBY', tenant_key(ref, 'job'), 'attempts', -1)
    enqueue(ref, job, true)
  end
  return 'again'
end

-- A fault that may pass does not replace an entry that another job has stored meanwhile, and that its event names.
local is_outdone = opt.may_pass and is_kept and not ended.record.stale_at
if is_outdone then ended.is_new, ended.may_pass = false, false end

-- Within one revision a verdict outranks a failure, and a graph outranks a fault that may pass, if all else is equal.
-- Otherwise the later submission wins.
local revision, is_assembled = job.rank:sub(1, 19), opt.stream == 'assembled'
local flow = job.flow and tenant_of(ref) .. ':' .. job.flow
local function outranks(other)
  if not other then return true end
  if other.revision == revision then
    if (other.event.status == 'failed') ~= has_failed then return not has_failed end
    if entry and entry_named(flow, other.event) == entry then
      if opt.may_pass and other.is_assembled then return false end
      if is_assembled and may_pass(other.text) then return true end
    end
  end
  return job.rank > other.rank
end

-- What the policy forbids in a flow's latest revision may be in its earlier ones too.
local function is_forbidden(verdict)
  for _, found in ipairs(type(verdict.diagnostics) == 'table' and verdict.diagnostics or {}) do
    if found.code == 'blocked-component' or found.code == 'custom-code-forbidden' then return true end
  end
end

-- `assembled` keeps the best of the earlier revisions for runs by id, as long as that is better than the latest.
-- Returns both pointers as they stand afterwards, and whether this job is the latest.
local function move_pointers()
  local latest_key, good_key = tenant_key(flow, 'latest'), tenant_key(flow, 'assembled')
  local latest, good, own = read_pointer(latest_key), read_pointer(good_key), as_pointer(job.rank .. event)
  local is_latest, candidates, new_good = outranks(latest), {good}, nil
  local newest, other = is_latest and own or latest, is_latest and (latest or false) or not is_latest and own
  if good and good.revision == revision then
    candidates = {outranks(good) and own or good}
  end
  if other and not (good and good.revision == other.revision) then table.insert(candidates, other) end
  for _, each in ipairs(is_forbidden(newest.event) and {} or candidates) do
    local is_better = not new_good or each.grade .. each.rank > new_good.grade .. new_good.rank
    if each.revision < newest.revision and each.grade > newest.grade and is_better then new_good = each end
  end

  if is_latest then redis.call('SET', latest_key, own.text) else redis.call('PERSIST', latest_key) end
  if new_good then
    redis.call('SET', good_key, new_good.text)
  elseif good then
    redis.call('DEL', good_key)
  end
  redis.call('ZADD', FLOWS, due_in(opt.pointer_ttl), flow)
  return {latest = is_latest and own or latest, assembled = new_good}, is_latest
end

-- This goes first: it is the one write that a key of the wrong type could stop.
local event_at = opt.stream and milliseconds_of(redis.call('XADD', stream_key(opt.stream), '*', 'event', event))
if opt.stream then trim(stream_key(opt.stream), opt.stream_length, 10) end

local written = #event + (is_outdone and 0 or write_results(ref, 4, job.dropped))
ended.run_at = job.reason == 'run' and event_at
local changed = entry and {[entry] = keep_results(job, ended)} or {}
if opt.stream and flow and not job.dropped then
  local pointers, is_latest = move_pointers()
  keep_flow(flow, pointers, entry, changed)
  if opt.instances then replace_instances(flow, opt.instances, is_latest) end
elseif entry and changed[entry] then
  if job.known_hash then redis.call('ZREM', WANTED, entry .. ' ' .. ref) end
  place(entry, changed[entry])
end
if job.has_request then keep_request(ref, job, event_at) end
local mark = redis.call('HINCRBY', STATE, 'headroom', -written) < 0 and '!' or ''

local outcome = tenant_key(ref, 'outcome')
if has_failed and not job.dropped then keep_failure(ref, job, event, opt.retry_ttl or 0) end
close_job(ref, job, opt.shared_failure)
redis.call('DEL', outcome)
redis.call('RPUSH', outcome, event)
redis.call('EXPIRE', outcome, opt.outcome_ttl)

if opt.stream and job.notify_queue and type(redis.pcall('LPUSH', job.notify_queue, ARGV[3])) ~= 'number' then
  return 'not-notified' .. mark
end
return 'ended' .. mark
